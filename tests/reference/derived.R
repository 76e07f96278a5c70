# Writes derived.json: the delta method, differences between effects, and fits to a subset.
source("tests/reference/common.R")
suppressMessages({library(car); library(emmeans); library(nnet); library(ordinal); library(survival); library(survey); library(sandwich)})
study <- transform(study, grade = factor(o), hf = factor(h), ff = factor(f))
softmax <- function(formula) do.call(multinom, list(formula, study, reltol = 1e-16, maxit = 5000, trace = FALSE, Hess = TRUE))
cumulative <- function(formula) do.call(clm, list(formula, data = study, control = clm.control(gradTol = 1e-10)))

# Each model's coefficients are renamed a, b, ... so that car can read them.
delta <- function(fit, names, covariance = vcov(fit), values = coef(fit)) {
  values <- setNames(values[names], c("a", "b", "c"))
  covariance <- covariance[names, names]
  dimnames(covariance) <- list(names(values), names(values))
  one <- function(text) unname(unlist(deltaMethod(values, text, vcov. = covariance)))
  sides <- expression(a / b - 2, exp(c) - 1)
  gradient <- t(sapply(sides, function(side) attr(eval(deriv(side, names(values)), as.list(values)), "gradient")))
  departure <- sapply(sides, eval, as.list(values))
  list(ratio = one("a / b"), mixed = one("exp(a + 2 * c) / (1 + b^2) - sqrt(a^2 + 1) * log(c^2)"), risk = one("pnorm(a - c)"),
       wald = drop(departure %*% solve(gradient %*% covariance %*% t(gradient), departure)))
}
binary <- logistic(y ~ x + z + g, study)
nominal <- softmax(m ~ x + z + g)
flat <- setNames(as.vector(t(coef(nominal))), rownames(vcov(nominal)))
derived <- list(
  logit = delta(binary, c("x", "z", "gb")),
  robust = delta(binary, c("x", "z", "gb"), vcovHC(binary, "HC1")),
  mnlogit = delta(nominal, c("car:x", "walk:z", "walk:gb"), values = flat),
  ologit = delta(cumulative(grade ~ x + z + g), c("x", "z", "2|3")),
  clogit = delta(clogit(y ~ x + z + g + strata(wave), study, method = "exact", control = coxph.control(eps = 1e-11, toler.chol = 1e-13)), c("x", "z", "gb"))
)

# Risks by g and h, averaged over the observed shares of f.
compared <- function(fit, outcome = NULL, ...) {
  risks <- function(scale) regrid(emmeans(regrid(ref_grid(fit, ...)), c("hf", "g", outcome), weights = "proportional"), transform = scale)
  table <- function(found) as.list(setNames(summary(found, type = "link")[c("estimate", "SE")], c("estimate", "std_error")))
  second <- function(scale) contrast(contrast(risks(scale), "trt.vs.ctrl", by = c("g", outcome), name = "step"), "revpairwise", by = outcome)
  list(margins = table(contrast(risks("response"), "trt.vs.ctrl", by = outcome)), difference = table(second("response")), ratio = table(second("log")))
}
comparisons <- list(
  logit = compared(logistic(y ~ g * hf + ff, study)),
  mnlogit = compared(softmax(m ~ g * hf + ff), "m", mode = "prob"),
  ologit = compared(cumulative(grade ~ g * hf + ff), "grade", mode = "prob")
)

chosen <- function(fit) list(coef = unname(coef(fit)), se = errors(vcov(fit)))
gaps <- transform(study, z = ifelse(seq_along(z) %% 9 == 1, NA, z))
domain <- function(ids) {
  design <- subset(svydesign(ids = ids, weights = ~w, data = study), site > 12 & x > 45)
  chosen(svyglm(y ~ x + g, design, family = quasibinomial(), control = tight))
}
subsets <- list(
  plain = chosen(logistic(y ~ x + g, subset(gaps, (z > 3 | x > median(x)) & g != "a"))),
  rows = domain(~1), clusters = domain(~site)
)
write_reference(list(derived = derived, comparisons = comparisons, subsets = subsets), "derived")
