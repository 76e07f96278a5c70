# Writes inference.json: tests, robust errors, contrasts, effects and diagnostics.
source("tests/reference/common.R")
suppressMessages({library(car); library(sandwich); library(survey); library(emmeans); library(splines); library(VGAM); library(rms)})
crossed <- logistic(y ~ x * g + z + h, study)
counts <- logistic(cbind(s, n - s) ~ x + g, study)
birth_fit <- logistic(birth_formula, births)
column <- function(table, pattern) unname(na.omit(table[[grep(pattern, names(table))[1]]]))
without_intercept <- function(table) table[rownames(table) != "(Intercept)", ]

rao <- function(smaller, larger) anova(logistic(smaller, study), logistic(larger, study), test = "Rao")$Rao[2]
tests <- list(
  lr1 = column(anova(crossed), "^Deviance"), lr2 = column(Anova(crossed), "Chisq"), lr3 = column(Anova(crossed, type = 3), "Chisq"),
  wald2 = column(Anova(crossed, test.statistic = "Wald"), "Chisq"),
  wald3 = column(without_intercept(Anova(crossed, type = 3, test.statistic = "Wald")), "Chisq"),
  score1 = c(rao(y ~ 1, y ~ x), rao(y ~ x, y ~ x + g), rao(y ~ x + g, y ~ x + g + z), rao(y ~ x + g + z, y ~ x + g + z + h), rao(y ~ x + g + z + h, y ~ x * g + z + h))
)
hypothesis <- linearHypothesis(birth_fit, c("smoke = ht", "2 * ui + raceblack = 1"))

robust <- function(fit) sapply(paste0("HC", 0:3), function(type) errors(vcovHC(fit, type = type)), simplify = FALSE)
quasi <- logistic(cbind(s, n - s) ~ x + g, study, quasibinomial())
surveyed <- function(ids) {
  design <- svydesign(ids = ids, weights = ~w, data = study)
  svyglm(y ~ x + g, design, family = quasibinomial(), control = tight, start = coef(svyglm(y ~ x + g, design, family = quasibinomial(), control = tight)))
}
survey_fit <- surveyed(~1)

paired <- function(adjust) {
  table <- summary(pairs(emmeans(crossed, ~ g | x, at = list(x = c(40, 60))), reverse = TRUE), infer = TRUE, type = "response", adjust = adjust)
  list(odds_ratio = table$odds.ratio, conf_low = table$asymp.LCL, conf_high = table$asymp.UCL, p_value = table$p.value)
}
curved <- logistic(y ~ ns(x, df = 3) + z * h + I(z^2) + g, study)
between <- summary(pairs(emmeans(curved, ~x, at = list(x = c(40, 60))), reverse = TRUE), infer = TRUE, type = "response")

# Effects from predictions alone, with gradients by Richardson extrapolation.
derivative <- function(f, h) (8 * (f(h) - f(-h)) - (f(2 * h) - f(-2 * h))) / (12 * h)
delta <- function(effect, coefficients, covariance) {
  gradient <- sapply(seq_along(coefficients), function(j) derivative(function(h) effect(coefficients + h * (seq_along(coefficients) == j)), 0.02 * sqrt(covariance[j, j])))
  gradient <- matrix(gradient, ncol = length(coefficients))
  list(estimate = unname(effect(coefficients)), std_error = errors(gradient %*% covariance %*% t(gradient)))
}
effects <- function(risk, coefficients, covariance) lapply(list(
  x = function(b) derivative(function(step) risk(b, transform(study, x = x + step)), 0.01),
  z = function(b) derivative(function(step) risk(b, transform(study, z = z + step)), 0.001),
  h = function(b) risk(b, transform(study, h = 1)) - risk(b, transform(study, h = 0)),
  h_ratio = function(b) risk(b, transform(study, h = 1)) / risk(b, transform(study, h = 0)),
  z_at_h_in_b = function(b) derivative(function(step) risk(b, transform(subset(study, g == "b"), z = z + step, h = 1)), 0.001),
  risk_at_x = function(b) risk(b, transform(study, x = 60))
), delta, coefficients, covariance)
design_of <- function(rows) model.matrix(delete.response(terms(curved)), rows, xlev = curved$xlevels)
binary_risk <- function(b, rows) mean(plogis(design_of(rows) %*% b))

multinomial_fit <- function(formula) vglm(formula, multinomial(refLevel = 1), study, epsilon = 1e-13)
travel <- multinomial_fit(m ~ ns(x, df = 3) + z * h + I(z^2) + g)
chances <- function(b, x) { odds <- cbind(1, exp(x %*% t(matrix(b, 2)))); odds / rowSums(odds) }
plain <- multinomial_fit(m ~ x + z + g)
plain_x <- model.matrix(~ x + z + g, study)
plain_scores <- (model.matrix(~ 0 + m, study) - fitted(plain))[, rep(2:3, 5)] * plain_x[, rep(1:5, each = 2)]
by_outcome <- function(values) as.vector(t(matrix(values, 2)))
fall <- function(smaller, larger) 2 * (logLik(larger) - logLik(smaller))
hats <- predict(plain)

diagnostics <- function(fit) lapply(list(
  response = residuals(fit, "response"), pearson = residuals(fit, "pearson"), deviance = residuals(fit, "deviance"),
  standardized = rstandard(fit), standardized_pearson = rstandard(fit, type = "pearson"),
  leverage = hatvalues(fit), cooks_distance = cooks.distance(fit), dfbetas = dfbetas(fit)[, 2]
), function(values) unname(head(values, 25)))
link <- predict(birth_fit, births[1:5, ], se.fit = TRUE)
risk <- fitted(birth_fit)
decile <- cut(risk, quantile(risk, 0:10 / 10), include.lowest = TRUE)
seen <- rowsum(cbind(births$low, 1 - births$low), decile)
due <- rowsum(cbind(risk, 1 - risk), decile)
hat <- predict(birth_fit)

write_reference(list(
  tests = tests, hypothesis = list(statistic = hypothesis$Chisq[2], p_value = hypothesis$`Pr(>Chisq)`[2]),
  robust = list(birthwt = robust(birth_fit), counts = robust(counts)),
  cluster = list(
    one = errors(vcovCL(crossed, ~site)), one_hc1 = errors(vcovCL(crossed, ~site, type = "HC1")),
    two = errors(vcovCL(crossed, ~ site + wave)), wald = column(Anova(crossed, test.statistic = "Wald", vcov. = vcovCL(crossed, ~site)), "Chisq")
  ),
  quasi = list(table = unname(coef(summary(quasi))), diagnostics = diagnostics(quasi)),
  survey = list(table = unname(coef(summary(survey_fit))), clustered = errors(vcov(surveyed(~site))), g = unlist(regTermTest(survey_fit, ~g)[c("Ftest", "p")], use.names = FALSE)),
  contrasts = sapply(c("tukey", "holm", "none"), paired, simplify = FALSE),
  between = c(between$odds.ratio, between$asymp.LCL, between$asymp.UCL, between$p.value),
  effects = list(
    logit = effects(binary_risk, coef(curved), vcov(curved)),
    mnlogit = effects(function(b, rows) colMeans(chances(b, design_of(rows))), coef(travel), vcov(travel))
  ),
  multinomial = list(
    anova = c(fall(multinomial_fit(m ~ z + g), plain), fall(multinomial_fit(m ~ x + g), plain), fall(multinomial_fit(m ~ x + z), plain)),
    hc0 = by_outcome(errors(vcov(plain) %*% crossprod(plain_scores) %*% vcov(plain))),
    clustered = by_outcome(errors(vcov(plain) %*% crossprod(rowsum(plain_scores, study$site)) %*% vcov(plain) * 30 / 29)),
    leverage = unname(head(rowSums(hatvalues(plain)), 25)),
    first_row = delta(function(b) drop(chances(b, plain_x[1, , drop = FALSE])), coef(plain), vcov(plain)),
    link = fall(multinomial_fit(m ~ hats), multinomial_fit(m ~ hats + I(hats^2)))
  ),
  interval = unname(cbind(plogis(link$fit), predict(birth_fit, births[1:5, ], type = "response", se.fit = TRUE)$se.fit, plogis(link$fit + outer(link$se.fit, qnorm(c(0.025, 0.975)))))),
  diagnostics = list(birthwt = diagnostics(birth_fit), counts = diagnostics(counts)),
  vif = unname(car::vif(birth_fit)),
  checks = list(
    hosmer_lemeshow = sum((seen - due)^2 / due),
    le_cessie = residuals(lrm(birth_formula, births, x = TRUE, y = TRUE, eps = 1e-7), "gof")[["Z"]],
    link = deviance(birth_fit) - deviance(logistic(low ~ hat + I(hat^2), births)),
    `linearity: lwt` = deviance(birth_fit) - deviance(logistic(low ~ age + ns(lwt, df = 3) + race + smoke + ht + ui, births))
  )
), "inference")
