# Writes models.json: ordinal and conditional models, and the other links.
source("tests/reference/common.R")
suppressMessages({library(ordinal); library(survival); library(sandwich)})
study$rank <- ordered(study$o)
exact <- clm.control(gradTol = 1e-11, relTol = 1e-12)
# clm lists cut points first, and subtracts nothing for nominal terms.
slopes_first <- function(fit) {
  order <- c(which(names(coef(fit)) %in% names(fit$beta)), which(!names(coef(fit)) %in% names(fit$beta)))
  list(coef = unname(coef(fit)[order]), se = errors(vcov(fit))[order], loglik = fit$logLik, aic = AIC(fit))
}
links <- c("logit", "probit", "cloglog")
ordinal <- sapply(links, simplify = FALSE, function(link) slopes_first(clm(rank ~ x + z + g + offset(t), data = study, link = link, control = exact)))
binary <- sapply(links[-1], simplify = FALSE, function(link) {
  fit <- logistic(cbind(s, n - s) ~ x + z + g, study, binomial(link))
  list(coef = unname(coef(fit)), se = errors(vcov(fit)), deviance = deviance(fit), aic = AIC(fit), hc3 = errors(vcovHC(fit)), leverage = unname(head(hatvalues(fit))))
})
housing_fit <- clm(Sat ~ Infl + Type + Cont, data = MASS::housing, weights = Freq, control = exact)
plain <- clm(rank ~ x + z + g, data = study, control = exact)
partial <- clm(rank ~ x + g, nominal = ~z, data = study, control = exact)
freed <- c(
  clm(rank ~ z + g, nominal = ~x, data = study, control = exact)$logLik, partial$logLik,
  clm(rank ~ x + z, nominal = ~g, data = study, control = exact)$logLik
)
predicted <- predict(plain, study[1:3, c("x", "z", "g")], interval = TRUE, se.fit = TRUE)

# Brant's test from its definition: separate binary fits, and the covariance between them.
x <- model.matrix(~ x + z + g, study)
splits <- lapply(1:3, function(k) logistic(I(o > k) ~ x + z + g, transform(study, k = k)))
block <- function(a, b) vcov(splits[[a]]) %*% crossprod(x, x * fitted(splits[[max(a, b)]]) * (1 - fitted(splits[[min(a, b)]]))) %*% vcov(splits[[b]])
joint <- do.call(rbind, lapply(1:3, function(a) do.call(cbind, lapply(1:3, block, a = a))))
brant <- sapply(list(2:5, 2, 3, 4:5), function(columns) {
  contrast <- kronecker(cbind(1, -diag(2)), diag(5)[columns, , drop = FALSE])
  gap <- contrast %*% unlist(lapply(splits, coef))
  drop(t(gap) %*% solve(contrast %*% joint %*% t(contrast), gap))
})

conditional <- function(fit) list(coef = unname(coef(fit)), se = errors(vcov(fit)), loglik = fit$loglik[2], null_deviance = -2 * fit$loglik[1], aic = AIC(fit))
matched <- bundled("infert")
write_reference(list(
  ordinal = ordinal, binary = binary, housing = slopes_first(housing_fit),
  partial = list(coef = as.list(coef(partial)), se = as.list(sqrt(diag(vcov(partial)))), loglik = partial$logLik),
  predicted = lapply(predicted, unname), brant = brant, nominal = 2 * (freed - plain$logLik),
  ordinal_anova = drop1(plain, test = "Chisq")$LRT[-1],
  infert = conditional(clogit(case ~ spontaneous + induced + strata(stratum), matched, eps = 1e-11)),
  many_events = conditional(clogit(y ~ x + z + g + offset(t) + strata(wave), study, eps = 1e-11)),
  infert_robust = errors(vcov(clogit(case ~ spontaneous + induced + strata(stratum) + cluster(stratum), matched, method = "breslow", eps = 1e-11)))
), "models")
