# Writes mixed_predictions.json, for the tables of mixed.json: risks and effects integrated over a grid
# of random effects at glmmTMB's and clmm's estimates, with numDeriv's delta method on the full
# covariance; and glmer's predictions and residuals.
source("tests/reference/common.R")
suppressMessages({ library(glmmTMB); library(numDeriv) })

tables <- lapply(jsonlite::fromJSON("tests/reference/mixed.json")$tables, as.data.frame)
pupils <- tables$pupils
z <- seq(-7, 7, 0.35)
mass <- dnorm(z) / sum(dnorm(z))
first <- rep(z, length(z)); second <- rep(z, each = length(z)); masses <- c(outer(mass, mass))
# Two effects at every point of the grid, from the logs of their SDs and glmmTMB's correlation parameter.
pair <- function(at) rbind(exp(at[1]) * first, exp(at[2]) * (at[3] * first + second) / sqrt(1 + at[3]^2))

# `risk(parameters, rows)` gives rows by outcomes. `number` gets a slope, and `switched` a contrast.
effects <- function(at, covariance, risk, rows, number, switched, values = 0:1, weights = rep(1, nrow(rows))) {
  delta <- function(quantity) {
    gradient <- jacobian(quantity, at, method.args = list(r = 2, d = 1e-3))
    list(estimate = I(c(quantity(at))), std_error = I(errors(gradient %*% covariance %*% t(gradient))))
  }
  set <- function(name, value, to = rows) { to[[name]] <- value; to }
  average <- function(at, rows) c(weights %*% risk(at, rows)) / sum(weights)
  ends <- function(at) lapply(values, function(value) average(at, set(switched, value)))
  slope <- function(at, rows) (average(at, set(number, rows[[number]] + 1e-4, rows)) - average(at, set(number, rows[[number]] - 1e-4, rows))) / 2e-4
  result <- list(rows = delta(function(at) c(t(risk(at, rows[1:5, ])))), overall = delta(function(at) average(at, rows)))
  if (length(switched)) result <- c(result, list(
    margins = delta(function(at) unlist(ends(at))), difference = delta(function(at) Reduce(`-`, rev(ends(at)))),
    log_ratio = delta(function(at) log(Reduce(`/`, rev(ends(at)))))
  ))
  if (length(number)) result <- c(result, list(
    slope = delta(function(at) slope(at, rows)), step = delta(function(at) average(at, set(number, rows[[number]] + 1)) - average(at, rows))
  ))
  if (length(number) && length(switched)) result$compared <- delta(function(at) slope(at, set(switched, 1)) - slope(at, set(switched, 0)))
  result
}
by_glmmTMB <- function(formula, risk, link = "logit", rows = pupils, number = "x", switched = "t", ...) {
  for (name in intersect(names(rows), c("a", "b", "h", "herd"))) rows[[name]] <- factor(rows[[name]])
  fit <- glmmTMB(formula, rows, binomial(link))
  at <- fit$fit$par
  for (step in 1:2) at <- at - solve(information <- jacobian(function(at) c(fit$obj$gr(at)), at), c(fit$obj$gr(at)))
  effects(unname(at), solve(information), function(at, rows) risk(at, rows, binomial(link)$linkinv), rows, number, switched, ...)
}
fixed <- function(at, rows) at[1] + at[2] * rows$x + at[3] * rows$t
results <- list(
  slope = by_glmmTMB(y ~ x + t + (1 + x | a), function(at, rows, cdf) cdf(fixed(at, rows) + cbind(1, rows$x) %*% pair(at[4:6])) %*% masses),
  slope_alone = by_glmmTMB(y ~ t + (0 + x | a), link = "probit", function(at, rows, cdf) {
    pnorm((at[1] + at[2] * rows$t) / sqrt(1 + (exp(at[3]) * rows$x)^2))
  }),
  crossed = by_glmmTMB(y ~ x + t + offset(shift) + (1 | a) + (1 | h), link = "cloglog", function(at, rows, cdf) {
    cdf(outer(fixed(at, rows) + rows$shift, exp(at[4]) * first + exp(at[5]) * second, "+")) %*% masses
  }),
  counts = by_glmmTMB(cbind(incidence, size - incidence) ~ period + (1 | herd), function(at, rows, cdf) {
    cdf(outer(at[1] + c(0, at[2:4])[match(rows$period, paste0("p", 1:4))], exp(at[5]) * z, "+")) %*% mass
  }, rows = tables$cbpp, number = NULL, switched = NULL, weights = tables$cbpp$size)
)

tasted <- ordinal::clmm(factor(rating) ~ temp + contact + (1 | judge), transform(tables$wine, judge = factor(judge)), nAGQ = 15)
results$ordinal <- effects(unname(tasted$optRes$par), solve(tasted$Hessian), function(at, rows) {
  eta <- outer(at[5] * (rows$temp == "warm") + at[6] * (rows$contact == "yes"), exp(at[7]) * z, "+")
  t(diff(t(sapply(c(-Inf, at[1:4], Inf), function(cut) plogis(cut - eta) %*% mass))))
}, tables$wine, NULL, "temp", c("cold", "warm"))
stopifnot(abs(exp(tasted$optRes$par[7]) - c(tasted$ST$judge)) < 1e-8)

# R has no such multinomial fit, so its likelihood is summed over the grid too.
chances <- function(at, rows) {
  u <- exp(pair(at[5:7]))
  odds <- exp(cbind(1, rows$x) %*% matrix(at[1:4], 2))
  reference <- 1 / (1 + odds %*% u)
  list(a = reference, b = outer(odds[, 1], u[1, ]) * reference, c = outer(odds[, 2], u[2, ]) * reference)
}
loss <- function(at) with(tables$visits, {
  each <- chances(at, tables$visits)
  -sum(log(exp(rowsum(log(each$a * (m == "a") + each$b * (m == "b") + each$c * (m == "c")), g)) %*% masses))
})
best <- nlminb(c(0, 0.6, 0, -0.5, 0, 0, 0.3), loss)$par
information <- hessian(function(step) loss(best + step), 0 * best, method.args = list(eps = 0.02, r = 2))
results$multinomial <- effects(best - solve(information, grad(loss, best)), solve(information), function(at, rows) {
  sapply(chances(at, rows), `%*%`, masses)
}, tables$visits, "x", NULL)

control <- lme4::glmerControl(tolPwrss = 1e-13, optimizer = "bobyqa", optCtrl = list(rhoend = 1e-9))
herds <- lme4::glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), tables$cbpp, binomial, control)
nested <- lme4::glmer(y ~ x + t + (1 | a / b), transform(pupils, a = factor(a), b = factor(b)), binomial, control)
schools <- predict(nested, re.form = ~ (1 | a))[1:5]
inflated <- car::vif(lme4::glmer(outcome ~ treatment * month + (1 | ID), tables$toenail, binomial, control, nAGQ = 5))
write_reference(list(
  effects = results, vif = unname(inflated),
  residuals = sapply(c("response", "pearson", "deviance"), function(type) unname(residuals(herds, type)), simplify = FALSE),
  nested = list(
    fitted = unname(fitted(nested)[1:5]), zero = unname(predict(nested, re.form = NA, type = "response")[1:5]), school_link = unname(schools),
    new_class = c(plogis(outer(schools, sqrt(c(lme4::VarCorr(nested)$`b:a`)) * z, "+")) %*% mass)
  )
), "mixed_predictions")
