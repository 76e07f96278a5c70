# Writes sampling.json: survey, sandwich, Obuchowski's AUC and step, on rows that are not independent.
source("tests/reference/common.R")
suppressMessages({library(survey); library(sandwich)})

# Sites 1 to 20 lose all their rows.
lost <- study$site <= 20
emptied <- lapply(list(
  zero = transform(study, w = w * !lost), predictor = transform(study, x = ifelse(lost, NA, x)),
  outcome = transform(study, y = ifelse(lost, NA, y))
), function(rows) lapply(list(rows = ~1, site = ~site), function(ids) {
  fit <- suppressWarnings(svyglm(y ~ x + h, svydesign(ids, weights = ~w, data = rows), family = quasibinomial, control = tight))
  df <- if (identical(all.vars(ids), "site")) degf(fit$survey.design) else fit$df.residual
  list(se = errors(vcov(fit)), p = unname(2 * pt(-abs(coef(fit) / errors(vcov(fit))), df)))
}))

set.seed(1)
resampled <- as.svrepdesign(svydesign(~site, weights = ~w, data = transform(study, w = w * !lost)), "bootstrap", replicates = 5000)
resampled <- unname(SE(withReplicates(resampled, function(w, rows) glm.fit(cbind(1, rows$x), rows$y, w, family = quasibinomial())$coefficients)))

risk_of <- function(formula, rows, weights) {
  rows$weights <- weights
  fitted(glm(formula, quasibinomial, rows, weights = weights, control = tight))
}
# Each row's part in the error of a weighted AUC, from all pairs of an event and a non-event.
parts <- function(risk, y, w) {
  gap <- outer(risk[y == 1], risk[y == 0], "-")
  wins <- (gap > 1e-12) + (abs(gap) <= 1e-12) / 2
  up <- w[y == 1] / sum(w[y == 1])
  down <- w[y == 0] / sum(w[y == 0])
  auc <- drop(up %*% wins %*% down)
  part <- numeric(length(y))
  part[y == 1] <- up * (wins %*% down - auc)
  part[y == 0] <- down * (up %*% wins - auc)
  structure(part, auc = auc)
}
# Obuchowski (1997), Biometrics 53, 567-578.
obuchowski <- function(part, y, cluster) {
  ups <- tapply(part * y, cluster, sum)
  downs <- tapply(part * (1 - y), cluster, sum)
  factor <- function(rows) length(unique(cluster[rows])) / (length(unique(cluster[rows])) - 1)
  sqrt(factor(y == 1) * sum(ups^2) + factor(y == 0) * sum(downs^2) + 2 * factor(TRUE) * sum(ups * downs))
}
ones <- rep(1, nrow(study))
large <- parts(risk_of(y ~ x + z + g, study, ones), study$y, ones)
small <- parts(risk_of(y ~ x, study, ones), study$y, ones)
by_trial <- study[rep(seq_len(nrow(study)), study$n), ]
by_trial$row <- rep(seq_len(nrow(study)), study$n)
by_trial$y <- as.numeric(sequence(study$n) <= by_trial$s)
trials <- parts(risk_of(y ~ x + z + g, by_trial, 1), by_trial$y, rep(1, nrow(by_trial)))

study$risk <- risk_of(y ~ x + z + g, study, study$w)
study$part <- parts(study$risk, study$y, study$w)
sites <- svydesign(~site, weights = ~w, data = study)
total_error <- function(design) unname(SE(svytotal(~I(as.numeric(part) / w), design)))[1]
jackknife <- withReplicates(as.svrepdesign(sites, "JK1"), function(w, rows) attr(parts(rows$risk, rows$y, w), "auc"))
kept <- study[!lost, ]
domain <- transform(study, part = 0)
domain$part[!lost] <- parts(kept$risk, kept$y, kept$w)

# One group of risk is the whole sample: Wilson's interval at Korn and Graubard's effective size.
share <- svymean(~y, sites)
size <- drop(coef(share) * (1 - coef(share)) / vcov(share)) * (qnorm(0.975) / qt(0.975, degf(sites)))^2
wilson <- suppressWarnings(prop.test(unname(coef(share)) * size, size, correct = FALSE))$conf.int

births$visits <- factor(pmin(births$ftv, 2))
selected <- function(start, ...) {
  fit <- step(glm(start, binomial(), births), trace = 0, ...)
  list(changes = I(as.character(fit$anova$Step[-1])), criteria = I(fit$anova$AIC))
}
write_reference(list(
  emptied = emptied, resampled = resampled,
  auc = list(
    clustered = obuchowski(large, study$y, study$site), paired = obuchowski(large - small, study$y, study$site),
    trials = obuchowski(trials, by_trial$y, by_trial$row), weighted = attr(study$part, "auc"),
    sampled_rows = total_error(svydesign(~1, weights = ~w, data = study)), sampled_sites = total_error(sites),
    jackknife = unname(SE(jackknife)), emptied = total_error(svydesign(~site, weights = ~w, data = domain)),
    two_way = nrow(study) * errors(vcovCL(lm(as.numeric(part) ~ 1, study), ~ site + wave, "HC0"))
  ),
  wilson = as.numeric(wilson),
  step = list(
    nested = selected(low ~ race / lwt, direction = "both", scope = ~ . + lwt + smoke),
    no_intercept = selected(low ~ 0 + visits + race + lwt + age, direction = "backward"),
    entering = selected(low ~ 0 + visits + lwt, direction = "both", scope = ~ . + race + smoke)
  )
), "sampling")
