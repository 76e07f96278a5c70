# Maxima that R's own fitting functions miss or do not offer, found here by brute force.
source("tests/reference/common.R")
suppressMessages(library(survival))
set.seed(1)

# Firth's objective on a grid, then polished, for samples with a skewed predictor.
penalised <- function(a, b, x, y) {
  p <- plogis(a + b * x); w <- p * (1 - p)
  determinant <- sum(w) * sum(w * (x - weighted.mean(x, w))^2)
  if (!isTRUE(determinant > 0)) return(-1e6)
  sum(plogis((2 * y - 1) * (a + b * x), log.p = TRUE)) + log(determinant) / 2
}
highest <- function(f, grid) {
  at <- which.max(sapply(grid, f))
  optimize(f, grid[c(max(at - 1, 1), min(at + 1, length(grid)))], maximum = TRUE, tol = 1e-10)
}
skewed <- lapply(1:30, function(i) {
  x <- round(exp(rnorm(20, 0, 1.5)), 2); y <- rbinom(20, 1, plogis(x - 1.5))
  profile <- function(b) highest(function(a) penalised(a, b, x, y), seq(-30, 10, 0.5))$objective
  slopes <- sinh(seq(-5, 7, 0.04)) / 50
  heights <- sapply(slopes, profile)
  top <- highest(profile, slopes)
  edge <- top$objective - qchisq(0.95, 1) / 2
  inside <- range(which(heights > edge))
  limit <- function(at) if (all(at %in% seq_along(slopes))) uniroot(function(b) profile(b) - edge, slopes[at], tol = 1e-10)$root else NA
  list(x = x, y = y, slope = top$maximum, limits = c(limit(inside[1] - 1:0), limit(inside[2] + 0:1)),
       peaks = sum(diff(sign(diff(heights))) < 0), deviance = 2 * (top$objective - profile(0)))
})

# Freed slopes, held in order at both ends of x by a barrier.
x <- round(runif(40, -1, 1), 2)
y <- findInterval(2 * x + rlogis(40), c(-0.3, 0.1))
y[x > 0 & y == 1] <- 2
loglik <- function(b) {
  cumulative <- cbind(0, plogis(b[3] - b[1] * x), plogis(b[4] - b[2] * x), 1)
  sum(log(cumulative[cbind(1:40, y + 2)] - cumulative[cbind(1:40, y + 1)]))
}
gaps <- t(sapply(range(x), function(end) c(end, -end, -1, 1)))
held <- list(par = c(0, 0, -1, 1))
for (mu in 10^-(2:10)) held <- constrOptim(held$par, function(b) -loglik(b), NULL, gaps, c(0, 0), mu, control = list(reltol = 1e-15, maxit = 20000))

# glmnet's objective, with survival's conditional likelihood. Both slopes are positive.
matched <- bundled("infert")
spread <- sapply(matched[c("spontaneous", "induced")], function(v) sqrt(mean((v - mean(v))^2)))
shrunk <- lapply(c(ridge = 0, lasso = 1), function(alpha) {
  objective <- function(b) {
    at <- clogit(case ~ spontaneous + induced + strata(stratum), matched, init = b, iter.max = 0)
    -at$loglik[1] / nrow(matched) + 0.05 * sum(alpha * abs(b * spread) + (1 - alpha) * (b * spread)^2 / 2)
  }
  optim(c(1, 0.5), objective, control = list(reltol = 1e-16))$par
})

write_reference(list(
  skewed = skewed, ordered = list(x = x, y = y, coef = held$par, loglik = -held$value), matched = shrunk
), "maxima")
