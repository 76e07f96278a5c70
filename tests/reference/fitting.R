# Writes fitting.json: glm, VGAM and brglm2 on the formulas that R users write.
source("tests/reference/common.R")
suppressMessages({library(splines); library(brglm2); library(VGAM)})
fresh <- data.frame(x = c(5, 48.5, 95), z = c(0.1, 3, 14), g = c("c", "a", "b"), h = c(1, 0, 1), t = c(1, 2, 3), year = c(1990, 2005, 2025))

describe <- function(fit) list(
  coef = unname(coef(fit)), se = errors(vcov(fit)), deviance = deviance(fit), null_deviance = fit$null.deviance,
  aic = AIC(fit), bic = BIC(fit), df_resid = df.residual(fit), fitted = unname(head(fitted(fit), 20))
)
formulas <- c(
  "y ~ x + I(x^2)", "y ~ (x + z + h)^2", "y ~ log(z) + factor(h) + sqrt(x)", "y ~ poly(x, 3) + g",
  "y ~ poly(z, 2, raw = TRUE)", "y ~ ns(x, df = 4) + h", "y ~ ns(z, knots = c(2, 4), Boundary.knots = c(0.5, 8))",
  "y ~ bs(x, df = 5)", "y ~ x + offset(log(t))", "y ~ 0 + g + x", "y ~ g * x", "y ~ g / x",
  "y ~ I(x > 45 & z < 3) + I(g %in% c('a', 'b'))", "y ~ ifelse(h == 1, x, 0) + pmin(z, 4) + I(!h)",
  "cbind(s, n - s) ~ x + g", "cbind(s, n - s) ~ 0 + x + offset(t)"
)
habits <- sapply(formulas, simplify = FALSE, function(text) {
  fit <- logistic(as.formula(text), study)
  c(describe(fit), list(fresh = unname(suppressWarnings(predict(fit, fresh)))))
})

holed <- transform(subset(study, !(g == "c" & h == 1)), total = x + 2 * z, one = 1)
aliased <- sapply(c("y ~ x + z + total + h", "y ~ total + x + z", "y ~ one + x", "y ~ g * factor(h)"), simplify = FALSE, function(text) {
  kept <- !is.na(coef(glm(as.formula(text), binomial(), holed)))
  x <- model.matrix(as.formula(text), holed)[, kept]
  fit <- logistic(y ~ 0 + x, list(y = holed$y, x = x))
  list(kept = unname(kept), coef = unname(coef(fit)), se = errors(vcov(fit)), deviance = deviance(fit), aic = AIC(fit))
})
cubic <- glm(y ~ year + I(year^2) + I(year^3), binomial(), study)

# Exact profile limits, since confint interpolates.
profile_limits <- function(fit, name) {
  x <- model.matrix(fit)
  excess <- function(b) glm.fit(x[, colnames(x) != name], fit$y, fit$prior.weights, offset = b * x[, name], family = binomial(), control = tight)$deviance - deviance(fit) - qchisq(0.95, 1)
  sapply(c(-4, 4), function(reach) uniroot(excess, sort(coef(fit)[name] + c(0, reach) * sqrt(vcov(fit)[name, name])), tol = 1e-12)$root)
}
birth_fit <- logistic(birth_formula, births)

endometrial <- bundled("endometrial")
firth <- function(formula, data) {
  fit <- glm(formula, binomial(), data, method = "brglmFit", type = "AS_mean", epsilon = 1e-12, maxit = 1000)
  list(coef = unname(coef(fit)), se = errors(vcov(fit)), deviance = deviance(fit))
}
firth_multinomial <- function(formula, data) {
  fit <- brmultinom(formula, data, type = "AS_mean", epsilon = 1e-11, maxit = 5000)
  list(coef = as.vector(t(coef(fit))))
}
travel <- vglm(m ~ x + z + g + offset(cbind(t, t)), multinomial(refLevel = 1), study, epsilon = 1e-13)
by_outcome <- function(values) as.vector(t(matrix(values, 2)))

write_reference(list(
  fresh = as.list(fresh), habits = habits, aliased = aliased,
  cubic = list(deviance = deviance(cubic), fitted = unname(fitted(cubic))),
  birthwt = c(describe(birth_fit), list(profile = unname(t(sapply(names(coef(birth_fit)), profile_limits, fit = birth_fit))))),
  endometrial_limit = c(describe(limit <- logistic(HG ~ PI + EH, subset(endometrial, NV == 0))), list(profile = profile_limits(limit, "EH"))),
  multinomial = list(coef = by_outcome(coef(travel)), se = by_outcome(errors(vcov(travel))), loglik = logLik(travel)),
  firth = list(
    endometrial = firth(HG ~ NV + PI + EH, endometrial), birthwt = firth(birth_formula, births),
    counts = firth(cbind(s, n - s) ~ x + g + offset(t), study),
    multinomial = firth_multinomial(m ~ x + z + g, study),
    separated_multinomial = firth_multinomial(Species ~ Sepal.Length + Sepal.Width, bundled("iris"))
  )
), "fitting")
