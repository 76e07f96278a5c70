# Writes logistf.json: penalised profile intervals and likelihood-ratio tests.
source("tests/reference/common.R")
library(logistf)
penalised <- function(formula, data) {
  fit <- logistf(formula, data,
    control = logistf.control(maxit = 1000, lconv = 1e-12, gconv = 1e-10, xconv = 1e-10),
    plcontrol = logistpl.control(maxit = 5000, lconv = 1e-11, xconv = 1e-10)
  )
  list(conf_low = unname(fit$ci.lower), conf_high = unname(fit$ci.upper), p_value = unname(fit$prob))
}
write_reference(list(
  endometrial = penalised(HG ~ NV + PI + EH, bundled("endometrial")), birthwt = penalised(birth_formula, births)
), "logistf")
