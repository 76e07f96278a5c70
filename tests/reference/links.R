# Writes links.json: the cauchit and log-log links, in binary and ordinal models.
source("tests/reference/common.R")
suppressMessages({library(ordinal); library(sandwich)})
study$rank <- ordered(study$o)
loglog <- structure(class = "link-glm", list(
  linkfun = function(mu) -log(-log(mu)), linkinv = function(eta) exp(-exp(-eta)),
  mu.eta = function(eta) exp(-eta - exp(-eta)), valideta = function(eta) TRUE, name = "loglog"
))
families <- list(cauchit = binomial("cauchit"), loglog = binomial(loglog))
exact <- clm.control(gradTol = 1e-10, relTol = 1e-12)

# Each end is the root at which a refit, with the slope of x held by an offset, has lost enough.
limits <- function(loglik_at, estimate, error) {
  fall <- function(slope) 2 * (loglik_at(estimate) - loglik_at(slope)) - qchisq(0.95, 1)
  sapply(c(-4, 4), function(side) uniroot(fall, sort(estimate + c(0, side * error)), tol = 1e-11)$root)
}
# The average derivative of each probability in x, and its error by the delta method.
effect_of_x <- function(chances, estimates, covariance) {
  effect <- function(at) colMeans(chances(at, 1e-4) - chances(at, -1e-4)) / 2e-4
  slopes <- sapply(seq_along(estimates), function(j) {
    step <- 1e-4 * (seq_along(estimates) == j)
    (effect(estimates + step) - effect(estimates - step)) / 2e-4
  })
  list(estimate = unname(effect(estimates)), se = errors(rbind(slopes) %*% covariance %*% t(rbind(slopes))))
}
x <- model.matrix(~ x + z + g, study)

binary <- lapply(families, function(family) {
  fit <- logistic(y ~ x + z + g, study, family)
  held <- function(slope) -deviance(logistic(y ~ z + g + offset(part), transform(study, part = slope * x), family)) / 2
  chances <- function(at, shift) cbind(family$linkinv(x %*% at + shift * at[2]))
  predicted <- predict(fit, study[1:3, ], type = "response", se.fit = TRUE)
  list(
    coef = unname(coef(fit)), se = errors(vcov(fit)), loglik = as.numeric(logLik(fit)),
    profile = limits(held, coef(fit)[["x"]], errors(vcov(fit))[2]), anova = drop1(fit, test = "LRT")$LRT[-1],
    predicted = unname(predicted$fit), predicted_se = unname(predicted$se.fit),
    effect = effect_of_x(chances, coef(fit), vcov(fit)), hc3 = errors(vcovHC(fit))
  )
})

ordinal <- sapply(names(families), simplify = FALSE, function(link) {
  # clm takes 1e5 for infinity, which the Cauchy tail does not reach. So its fit is finished on the exact likelihood.
  cdf <- families[[link]]$linkinv
  if (link == "cauchit") cdf <- pcauchy
  chances <- function(at, shift = 0) {
    below <- cdf(outer(-drop(x[, -1] %*% at[1:4]) - shift * at[1], at[5:7], "+"))
    cbind(below, 1) - cbind(0, below)
  }
  loglik <- function(at) sum(log(chances(at)[cbind(seq_len(nrow(x)), as.integer(study$rank))]))
  top <- function(objective, start) optim(start, objective, method = "BFGS", control = list(fnscale = -1, reltol = 1e-16, ndeps = rep(1e-5, length(start))))
  fit <- clm(rank ~ x + z + g, data = study, link = link, control = exact)
  order <- c(4:7, 1:3)
  best <- top(loglik, unname(coef(fit)[order]))
  covariance <- solve(-optimHess(best$par, loglik, control = list(ndeps = rep(1e-4, 7))))
  held <- function(slope, kept = -1) top(function(rest) loglik(replace(rep(slope, 7), kept, rest)), best$par[kept])$value
  list(
    clm = list(coef = unname(coef(fit)[order]), se = errors(vcov(fit))[order]),
    coef = best$par, se = errors(covariance), loglik = best$value,
    profile = limits(held, best$par[1], errors(covariance)[1]),
    anova = 2 * (best$value - sapply(list(-1, -2, -(3:4)), held, slope = 0)),
    predicted = chances(best$par)[1:3, ], effect = effect_of_x(chances, best$par, covariance)
  )
})
write_reference(list(binary = binary, ordinal = ordinal), "links")
