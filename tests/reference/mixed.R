# Writes mixed.json: random effects by glmmTMB, glmer and clmm, and by integration over a fine grid.
# Each fit holds its table's name, statlr's formula and keywords, and what they must give.
source("tests/reference/common.R")
suppressMessages({ library(glmmTMB); library(numDeriv) })

set.seed(15)
draw <- function(eta) rbinom(length(eta), 1, plogis(eta))
normal <- function(n) round(rnorm(n), 2)
pair <- function(n, sds, rho) matrix(rnorm(2 * n), n) %*% chol(outer(sds, sds) * matrix(c(1, rho, rho, 1), 2))
# The labels of b repeat within a, and those of c within b. h crosses them all.
pupils <- expand.grid(pupil = 1:4, c = 1:3, b = 1:3, a = 1:20)[-sample(720, 60), -1]
pupils <- within(pupils, {
  h <- sample(12, 660, TRUE); x <- normal(660); t <- rbinom(660, 1, 0.5)
  shift <- round(runif(660, -0.5, 0.5), 2); w <- sample(3, 660, TRUE)
})
pupils$y <- with(pupils, {
  u <- pair(20, c(1, 0.9), 0.4)
  draw(-0.3 + 0.7 * x + 0.5 * t + u[a, 1] + u[a, 2] * x + rnorm(60, 0, 0.9)[3 * a + b - 3] +
    rnorm(180, 0, 1.1)[9 * a + 3 * b + c - 12] + rnorm(12, 0, 0.7)[h])
})
families <- within(expand.grid(child = 1:3, b = 1:3, a = 1:25)[-1], x <- normal(225))
families$y <- with(families, draw(-0.2 + 0.8 * x + rnorm(25, 0, 1.2)[a] + rnorm(75, 0, 1.3)[3 * a + b - 3]))
visits <- data.frame(g = rep(1:35, each = 8), x = normal(280))
visits$y <- with(visits, { u <- pair(35, c(1.3, 1.1), 0.4); draw(0.2 + u[g, 1] + (0.7 + u[g, 2]) * x) })
visits$m <- with(visits, {
  u <- pair(35, c(1.2, 1), 0.3)
  apply(exp(cbind(0, 0.2 + 0.6 * x + u[g, 1], -0.2 - 0.5 * x + u[g, 2])), 1, function(odds) sample(c("a", "b", "c"), 1, prob = odds))
})
cbpp <- with(lme4::cbpp, data.frame(herd = as.integer(herd), incidence, size, period = paste0("p", period), row = 1:56))
toenail <- transform(mice::toenail[1:4], month = round(month, 8))
wine <- with(ordinal::wine, data.frame(rating = as.integer(rating), temp, contact, judge = as.integer(judge)))
tables <- list(pupils = pupils, families = families, visits = visits, cbpp = cbpp, toenail = toenail, wine = wine)

# Newton's steps finish what nlminb leaves, which is too far out for a tight comparison.
minimum <- function(start, loss, gradient = NULL) {
  at <- nlminb(start, loss, gradient, control = list(rel.tol = 1e-13))$par
  curvature <- function() {
    if (is.null(gradient)) hessian(function(step) loss(at + step), 0 * at, method.args = list(eps = 0.02, r = 3))
    else jacobian(function(step) c(gradient(at + step)), 0 * at, method.args = list(eps = 0.005, r = 2))
  }
  information <- curvature()
  for (step in 1:2) at <- at - solve(information, c(if (is.null(gradient)) grad(loss, at) else gradient(at)))
  list(at = unname(at), loglik = -c(loss(at)), information = curvature())
}
profile_limits <- function(best, which, loss, gradient = NULL) {
  start <- best$at[-which]
  excess <- function(value) {
    whole <- function(rest) append(rest, value, which - 1)
    slope <- if (!is.null(gradient)) function(rest) gradient(whole(rest))[-which]
    sqrt(max(0, 2 * (nlminb(start, function(rest) loss(whole(rest)), slope)$objective + best$loglik))) - qnorm(0.975)
  }
  reach <- errors(solve(best$information))[which] * c(1.8, 2.2)
  c(uniroot(excess, best$at[which] - rev(reach), extendInt = "downX", tol = 1e-7)$root,
    uniroot(excess, best$at[which] + reach, extendInt = "upX", tol = 1e-7)$root)
}
correlation_of <- function(value) value / sqrt(1 + value^2)
# Parameters are the coefficients, the logs of SDs, and what `correlation_of` takes.
described <- function(best, size, sds, correlation = NULL, profiled = NULL, ...) {
  se <- errors(solve(best$information))
  limits <- function(which, back) if (length(which)) lapply(which, function(j) back(profile_limits(best, j, ...)))
  Filter(length, list(
    loglik = best$loglik, coef = I(best$at[1:size]), se = I(se[1:size]), sd = I(exp(best$at[sds])), log_sd_se = I(se[sds]),
    correlation = correlation_of(best$at[correlation]),
    fisher_z_se = se[correlation] / sqrt(1 + best$at[correlation]^2),
    coef_limits = limits(intersect(profiled, 1:size), identity), profiled = I(intersect(profiled, 1:size) - 1),
    sd_limits = limits(intersect(profiled, sds), exp), correlation_limits = unlist(limits(intersect(profiled, correlation), correlation_of))
  ))
}
# The odds of an intraclass correlation replace the first `shared` log SD, and the others are relative to it.
icc_limits <- function(best, loss, shared, variances) {
  log_odds <- function(at) log(variances(at)[1] / (variances(at)[2] + pi^2 / 3))
  by_odds <- function(at) {
    relative <- replace(at, shared[1], 0)
    loss(replace(relative, shared, relative[shared] + (at[shared[1]] - log_odds(relative)) / 2))
  }
  start <- replace(best$at, shared, c(log_odds(best$at), best$at[shared[-1]] - best$at[shared[1]]))
  plogis(profile_limits(minimum(start, by_odds), shared[1], by_odds))
}
case <- function(table, formula, values, model = "logit", ...) {
  message(formula)
  c(list(table = table, model = model, formula = formula, keywords = list(...)), values)
}

# `spelt` lists the groupings for R in statlr's order, so that the SDs come in that order.
laplace <- function(table, formula, spelt = formula, link = "logit", weighted = FALSE, profiled = NULL, icc = NULL) {
  rows <- tables[[table]]
  if (weighted) rows <- rows[rep(seq_len(nrow(rows)), rows$w), ]
  for (name in intersect(names(rows), c("a", "b", "c", "h", "g", "herd", "row", "ID"))) rows[[name]] <- factor(rows[[name]])
  fit <- glmmTMB(as.formula(spelt), rows, binomial(link), se = FALSE)
  tape <- fit$obj
  TMB::newtonOption(tape, tol = 1e-12, smartsearch = FALSE)
  best <- minimum(fit$fit$par, tape$fn, tape$gr)
  size <- sum(names(tape$par) == "beta")
  is_sd <- unlist(lapply(fit$modelInfo$reStruc$condReStruc, function(term) seq_len(term$blockNumTheta) <= term$blockSize))
  tape$fn(best$at)
  joint <- tape$env$last.par
  modes <- unname(joint[tape$env$random])
  spreads <- errors(solve(as.matrix(tape$env$spHess(joint, random = TRUE))))
  # For each effect in turn, its first groups in the order of their sorted labels.
  terms <- fit$modelInfo$reStruc$condReStruc
  ends <- cumsum(sapply(terms, function(term) term$blockSize * term$blockReps))
  first <- unname(do.call(c, Map(function(term, before) lapply(seq_len(term$blockSize), function(j) before + j + term$blockSize * 0:5), terms, c(0, head(ends, -1)))))
  values <- described(best, size, size + which(unname(is_sd)), size + which(!unname(is_sd)), profiled, tape$fn, tape$gr)
  values <- c(values, list(modes = lapply(first, function(at) modes[at]), mode_sds = lapply(first, function(at) spreads[at])))
  if (!is.null(icc)) values$icc_limits <- icc_limits(best, tape$fn, icc[[1]], icc[[2]])
  result <- case(table, formula, values, link = link, quadrature = 1)
  if (weighted) result$keywords$freq_weights <- "w"
  result
}
herds <- "cbind(incidence, size - incidence) ~ period + (1 | herd)"
nails <- "outcome ~ treatment * month + (1 | ID)"
by_laplace <- list(
  intercept = laplace("pupils", "y ~ x + t + (1 | a)", profiled = 2:4),
  without_t = laplace("pupils", "y ~ x + (1 | a)"),
  probit = laplace("pupils", "y ~ x + t + (1 | a)", link = "probit"),
  cloglog = laplace("pupils", "y ~ x + t + (1 | a)", link = "cloglog"),
  offset = laplace("pupils", "y ~ x + t + offset(shift) + (1 | a)"),
  weights = laplace("pupils", "y ~ x + t + (1 | a)", weighted = TRUE),
  counts = laplace("cbpp", herds, profiled = c(2, 5)),
  overdispersed = laplace("cbpp", "cbind(incidence, size - incidence) ~ period + (1 | row)"),
  herds_and_rows = laplace("cbpp", paste(herds, "+ (1 | row)")),
  toenail = laplace("toenail", nails),
  slope = laplace("pupils", "y ~ x + t + (1 + x | a)", profiled = c(2, 4:6), icc = list(4:5, function(at) with(pupils, {
    c(mean(exp(2 * at[4]) + 2 * correlation_of(at[6]) * exp(at[4] + at[5]) * x + exp(2 * at[5]) * x^2), 0)
  }))),
  probit_slope = laplace("pupils", "y ~ x + t + (1 + x | a)", link = "probit"),
  uncorrelated = laplace("pupils", "y ~ x + t + (x || a)", "y ~ x + t + (1 | a) + (0 + x | a)"),
  slope_alone = laplace("pupils", "y ~ x + t + (0 + x | a)"),
  nested = laplace("pupils", "y ~ x + t + (1 | a/b)", "y ~ x + t + (1 | a) + (1 | a:b)", profiled = 5,
    icc = list(4:5, function(at) c(sum(exp(2 * at[4:5])), 0))),
  three_levels = laplace("pupils", "y ~ x + t + (1 | a/b/c)", "y ~ x + t + (1 | a) + (1 | a:b) + (1 | a:b:c)"),
  crossed = laplace("pupils", "y ~ x + t + (1 | a) + (1 | h)", profiled = 4:5, icc = list(5, function(at) exp(2 * at[5:4]))),
  crossed_cloglog = laplace("pupils", "y ~ x + t + (1 | a) + (1 | h)", link = "cloglog"),
  crossed_slope = laplace("pupils", "y ~ x + t + (1 + x | a) + (1 | h)")
)

# glmer leaves the saturated log-likelihood out of a fit by quadrature.
quadrature <- function(table, formula, nodes, saturated = 0) {
  control <- lme4::glmerControl(tolPwrss = 1e-13, calc.derivs = FALSE)
  fit <- lme4::glmer(as.formula(formula), tables[[table]], binomial, control, nAGQ = nodes)
  deviance <- lme4::glmer(as.formula(formula), tables[[table]], binomial, control, nAGQ = nodes, devFunOnly = TRUE)
  loss <- function(at) deviance(c(exp(at[5]), at[1:4])) / 2 - saturated
  best <- minimum(c(lme4::fixef(fit), log(lme4::getME(fit, "theta"))), loss)
  case(table, formula, described(best, 4, 5), quadrature = nodes)
}
saturated <- with(cbpp, sum(dbinom(incidence, size, incidence / size, log = TRUE)))
by_glmer <- list(
  counts_5 = quadrature("cbpp", herds, 5, saturated), counts_25 = quadrature("cbpp", herds, 25, saturated),
  toenail_5 = quadrature("toenail", nails, 5), toenail_25 = quadrature("toenail", nails, 25)
)

# Here the cut points come after the slopes. Tighter controls only add noise to clmm's Hessian.
tastings <- "rating ~ temp + contact + (1 | judge)"
ordinal <- function(link, nodes) {
  fit <- ordinal::clmm(factor(rating) ~ temp + contact + (1 | judge), transform(wine, judge = factor(judge)), link = link, nAGQ = nodes)
  order <- c(5:6, 1:4)
  case("wine", tastings, model = "ologit", link = link, quadrature = nodes, list(
    loglik = c(logLik(fit)), coef = unname(coef(fit))[order], se = errors(vcov(fit))[order], sd = I(c(fit$ST$judge)),
    modes = list(ordinal::ranef(fit)$judge[1:6, 1]), mode_sds = list(sqrt(ordinal::condVar(fit)$judge[1:6, 1]))
  ))
}
by_clmm <- list(logit_1 = ordinal("logit", 1), logit_15 = ordinal("logit", 15), probit_1 = ordinal("probit", 1), probit_15 = ordinal("probit", 15))

# The trapezoid rule over standard normal effects, which shares nothing with adaptive quadrature.
grid <- function(step) {
  z <- seq(-7, 7, step)
  mass <- step * dnorm(z)
  list(z = z, mass = mass, first = rep(z, length(z)), second = rep(z, each = length(z)), masses = c(outer(mass, mass)))
}
binary <- function(y, eta) -log1p(exp((1 - 2 * y) * eta))
integrated <- function(logs, group, mass) sum(log(exp(rowsum(logs, group)) %*% mass))
correlated <- function(at, on) {
  rho <- correlation_of(at[3])
  rbind(exp(at[1]) * on$first, exp(at[2]) * (rho * on$first + sqrt(1 - rho^2) * on$second))
}
brute <- function(loglik, start, step, ...) {
  on <- grid(step)
  loss <- function(at) -loglik(at, on)
  best <- minimum(start, loss)
  stopifnot(abs(loglik(best$at, grid(step / 2)) - best$loglik) < 1e-6)
  described(best, ..., loss = loss)
}
with_defaults <- function(...) modifyList(case(...), list(keywords = NULL))
by_grid <- list(
  counts = with_defaults("cbpp", herds, brute(function(at, on) with(cbpp, {
    eta <- outer(c(model.matrix(~period) %*% at[1:4]), exp(at[5]) * on$z, "+")
    integrated(matrix(dbinom(incidence, size, plogis(eta), log = TRUE), 56), herd, on$mass)
  }), c(-1, -1, -1, -1, 0), 0.2, 4, 5, profiled = c(2, 5))),
  toenail = with_defaults("toenail", nails, brute(function(at, on) with(toenail, {
    eta <- outer(at[1] + at[2] * treatment + (at[3] + at[4] * treatment) * month, exp(at[5]) * on$z, "+")
    integrated(binary(outcome, eta), ID, on$mass)
  }), c(-1.6, -0.2, -0.4, -0.1, 1.4), 0.1, 4, 5, profiled = 5)),
  ordinal = with_defaults("wine", tastings, model = "ologit", brute(function(at, on) with(wine, {
    eta <- outer(at[1] * (temp == "warm") + at[2] * (contact == "yes"), exp(at[7]) * on$z, "+")
    cuts <- c(-Inf, at[3:6], Inf)
    integrated(log(pmax(plogis(cuts[rating + 1] - eta) - plogis(cuts[rating] - eta), 1e-300)), judge, on$mass)
  }), c(3, 2, -1.6, 1.5, 4, 6, 0), 0.1, 6, 7, profiled = c(1, 7))),
  nested = with_defaults("families", "y ~ x + (1 | a/b)", brute(function(at, on) with(families, {
    eta <- outer(at[1] + at[2] * x, exp(at[3]) * on$first + exp(at[4]) * on$second, "+")
    inner <- matrix(exp(rowsum(binary(y, eta), 3 * a + b)), ncol = length(on$z)) %*% on$mass
    integrated(matrix(log(inner), 75), rep(1:25, each = 3), on$mass)
  }), c(0, 0.8, 0, 0), 0.4, 2, 3:4)),
  slope = with_defaults("visits", "y ~ x + (1 + x | g)", brute(function(at, on) with(visits, {
    integrated(binary(y, cbind(1, x) %*% (at[1:2] + correlated(at[3:5], on))), g, on$masses)
  }), c(0, 0.7, 0, 0, 0.3), 0.35, 2, 3:4, 5)),
  multinomial = with_defaults("visits", "m ~ x + (1 | g)", model = "mnlogit", brute(function(at, on) with(visits, {
    u <- exp(correlated(at[5:7], on))
    odds <- exp(cbind(1, x) %*% matrix(at[1:4], 2))
    chosen <- cbind(m == "b", m == "c")
    integrated(rowSums(chosen * log(odds)) + chosen %*% log(u) - log1p(odds %*% u), g, on$masses)
  }), c(0, 0.6, 0, -0.5, 0, 0, 0.3), 0.4, 4, 5:6, 7))
)

# Likelihood ratios for each term of "y ~ x + t + (1 | a)", and the fits with no random effects.
labelled <- transform(pupils, a = factor(a))
dropped <- drop1(glmmTMB(y ~ x + t + (1 | a), labelled, binomial), test = "Chisq")
write_reference(list(
  tables = lapply(tables, as.list), glmmTMB = by_laplace, glmer = by_glmer, clmm = by_clmm, grid = by_grid,
  anova = list(statistic = dropped$LRT[-1], p_value = dropped[["Pr(>Chi)"]][-1]),
  null_loglik = c(logLik(glmmTMB(y ~ 1 + (1 | a), labelled, binomial))),
  plain_loglik = list(
    pupils = c(logLik(logistic(y ~ x + t, pupils))), without_t = c(logLik(logistic(y ~ x, pupils))),
    cbpp = c(logLik(logistic(cbind(incidence, size - incidence) ~ period, cbpp)))
  )
), "mixed")
