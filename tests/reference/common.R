# Shared by the scripts that write reference values. Run each from the project's root.
suppressMessages(library(jsonlite))

bundled <- function(name) read.csv(file.path("statlr/datasets/tables", paste0(name, ".csv")), stringsAsFactors = TRUE)
births <- transform(bundled("birthwt"), race = factor(race, c("white", "black", "other")))
birth_formula <- low ~ age + lwt + race + smoke + ht + ui
study_path <- "tests/reference/study.csv"
if (file.exists(study_path)) study <- read.csv(study_path, stringsAsFactors = TRUE)

# R's default stops early enough to leave errors of 1e-5 in the standard errors.
tight <- glm.control(epsilon = 1e-14, maxit = 200)
logistic <- function(formula, data, family = binomial()) {
  fit <- do.call(glm, list(formula, family, data, control = tight))
  do.call(glm, list(formula, family, data, control = tight, start = ifelse(is.na(coef(fit)), 0, coef(fit))))
}
errors <- function(covariance) unname(sqrt(diag(covariance)))

write_reference <- function(values, name) {
  write_json(values, file.path("tests/reference", paste0(name, ".json")), digits = I(12), auto_unbox = TRUE, pretty = TRUE, na = "null")
}
