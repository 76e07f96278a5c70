# Writes classification.json: pROC, rms, glmnet and step.
source("tests/reference/common.R")
suppressMessages({library(pROC); library(rms); library(glmnet)})
risk <- fitted(logistic(birth_formula, births))
curve <- roc(births$low, risk, quiet = TRUE)
paired <- roc.test(curve, roc(births$low, fitted(logistic(low ~ age + smoke, births)), quiet = TRUE), method = "delong")
held_out <- predict(logistic(y ~ x + z + g + h, study[1:150, ]), study[151:300, ], type = "response")
calibration <- val.prob(held_out, study$y[151:300], pl = FALSE)
set.seed(1)
optimism <- validate(lrm(birth_formula, births, x = TRUE, y = TRUE), B = 5000)

x <- model.matrix(~ x + z + g + h + year, study)[, -1]
shrunk <- function(y, family, alpha, lambda, ...) {
  fit <- glmnet(x, y, family, alpha = alpha, lambda = lambda * c(8, 4, 2, 1), thresh = 1e-22, maxit = 1e7, ...)
  last <- function(table) unname(table[, 4])
  if (family == "binomial") last(coef(fit)) else unlist(lapply(coef(fit)[-1], function(own) last(own) - last(coef(fit)[[1]])), use.names = FALSE)
}
penalised <- lapply(list(ridge = 0, net = 0.3, lasso = 1), function(alpha) list(
  binary = shrunk(study$y, "binomial", alpha, 0.03),
  weighted = shrunk(study$y, "binomial", alpha, 0.03, weights = study$w, offset = study$t),
  counts = shrunk(cbind(study$n - study$s, study$s), "binomial", alpha, 0.03),
  multinomial = shrunk(study$m, "multinomial", alpha, 0.03)
))
# More columns than rows, from a rule that the tests can repeat.
wide <- sin(outer(1:40, 1:400, function(i, j) i * j + i^2 / j))
wide_fit <- glmnet(wide, study$y[1:40], "binomial", lambda = c(0.2, 0.1, 0.05), thresh = 1e-22, maxit = 1e7)
folded <- cv.glmnet(x, study$y, family = "binomial", foldid = (study$site %% 5) + 1, thresh = 1e-16)
folded <- cv.glmnet(x, study$y, family = "binomial", foldid = (study$site %% 5) + 1, thresh = 1e-16, lambda = folded$lambda)

selected <- function(start, ...) {
  fit <- step(glm(start, binomial(), births), trace = 0, ...)
  list(terms = I(attr(terms(fit), "term.labels")), changes = I(as.character(fit$anova$Step[-1])), criteria = I(fit$anova$AIC))
}
all_terms <- low ~ age + lwt + race + smoke + ptl + ht + ui + ftv
write_reference(list(
  auc = as.numeric(ci.auc(curve, method = "delong")), youden = coords(curve, "best")$threshold,
  paired = list(statistic = unname(paired$statistic), p_value = paired$p.value),
  held_out = as.list(calibration[c("C (ROC)", "Brier", "Intercept", "Slope")]),
  corrected = as.list(optimism[c("Dxy", "B", "Intercept", "Slope"), "index.corrected"]),
  penalised = penalised, wide = unname(coef(wide_fit)[, 3]),
  folded = list(lam = folded$lambda, loss = folded$cvm / 2, error = folded$cvsd / 2, min = folded$lambda.min, `1se` = folded$lambda.1se),
  step = list(
    backward = selected(all_terms, direction = "backward"), bic = selected(all_terms, direction = "both", k = log(189)),
    forward = selected(low ~ 1, direction = "forward", scope = all_terms),
    pairs = selected(low ~ age + lwt + smoke + ht + ui + ftv, direction = "both", scope = ~ .^2)
  )
), "classification")
