# Writes study.csv: simulated rows with every kind of outcome, weight and grouping.
source("tests/reference/common.R")
set.seed(20)
n <- 300
d <- data.frame(
  x = round(rnorm(n, 50, 10), 1), z = round(rgamma(n, 3), 2), year = sample(1995:2020, n, TRUE),
  g = sample(c("a", "b", "c"), n, TRUE), h = rbinom(n, 1, 0.4),
  site = sample(30, n, TRUE), wave = sample(12, n, TRUE),
  w = round(runif(n, 0.5, 4), 2), f = sample(4, n, TRUE), t = round(runif(n, 0.5, 2), 2), n = sample(3:12, n, TRUE)
)
eta <- with(d, 0.05 * (x - 50) - 0.3 * (z - 3) + 0.7 * (g == "b") - 0.5 * (g == "c") + 0.6 * h + rnorm(30, sd = 0.4)[site])
d$y <- rbinom(n, 1, plogis(eta - 0.4))
d$s <- rbinom(n, d$n, plogis(eta + rnorm(n, sd = 0.6)))
d$m <- c("bus", "car", "walk")[max.col(cbind(0, eta, 0.3 * (d$z - 3) - d$h) - log(-log(matrix(runif(3 * n), n))))]
d$o <- findInterval(eta + rlogis(n), c(-1, 0.3, 1.5)) + 1
write.csv(d, study_path, row.names = FALSE, quote = FALSE)
