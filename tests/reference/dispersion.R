# Writes dispersion.json: the test of sparse counts, by enumerated moments and by simulation.
source("tests/reference/common.R")

# A row's squared Pearson residual less its mean; if sparse, less its regression on the count too.
term <- function(events, trials, p) {
  variance <- trials * p * (1 - p)
  residual <- events - trials * p
  is_sparse <- trials * pmin(p, 1 - p) < 5
  pmin(variance, 1) * ((residual^2 - is_sparse * (1 - 2 * p) * residual) / variance - 1)
}
measured <- function(rows) {
  fit <- glm.fit(cbind(1, rows$x), rows$events / rows$n, rows$n, family = binomial(), control = list(epsilon = 1e-11))
  p <- fit$fitted.values
  hat <- rowSums(qr.Q(fit$qr)^2)
  weight <- pmin(rows$n * p * (1 - p), 1)
  # What fitting takes from each term is given back.
  lost <- ifelse(rows$n * pmin(p, 1 - p) < 5, (rows$n - 1) * hat / (rows$n - hat), hat)
  list(p = p, hat = hat, weight = weight, excess = sum(term(rows$events, rows$n, p) + weight * lost))
}

reference <- function(seed, size, trials, intercept, spread) {
  set.seed(seed)
  rows <- data.frame(x = round(rnorm(size), 2), n = rep_len(trials, size))
  rows$events <- rbinom(size, rows$n, plogis(intercept + 0.7 * rows$x + rnorm(size, 0, spread)))
  own <- measured(rows)
  moment <- function(power) (1 - own$hat) * mapply(function(n, p) {
    if (n * min(p, 1 - p) >= 5) c(0, 2, 8)[power] else sum(dbinom(0:n, n, p) * term(0:n, n, p)^power)
  }, rows$n, own$p)
  variance <- sum(moment(2))
  df <- min(8 * variance^3 / sum(moment(3))^2, sum(1 - own$hat))
  continuity <- sum(moment(2) * (1 - own$weight)) / variance
  statistic <- df + (own$excess - continuity) * sqrt(2 * df / variance)
  # The simulated p-value uses neither the moments nor the chi-squared distribution.
  simulated <- replicate(10000, measured(transform(rows, events = rbinom(size, n, own$p)))$excess)
  list(
    rows = as.list(rows), test = c(df, statistic, pchisq(statistic, df, lower.tail = FALSE)),
    simulated = mean(simulated >= own$excess)
  )
}
write_reference(list(
  pairs = reference(1, 120, 2, 0, 0.8), litters = reference(2, 50, 4:12, -1.5, 0.5),
  rare = reference(3, 60, c(200, 900), -6.5, 0.6), mixed = reference(4, 40, c(3, 8, 150), -1, 0.2)
), "dispersion")
