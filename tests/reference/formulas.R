# Model matrices for every function, operator and argument that a formula may use.
source("tests/reference/common.R")
suppressMessages({ library(splines); library(rms) })

# `g` and `num` are text, `q` and `k` are factors with a level that no row has, `r` is ordered,
# `b` is logical, and `xm`, `gm` and `bm` have missing values. test_r_spellings.py builds the same.
i <- seq_len(nrow(study))
d <- within(study, {
  g <- as.character(g)
  num <- as.character(n)
  q <- factor(m, c("walk", "tram", "bus", "car"))
  k <- factor(f * 10, c(40, 5, 10, 20, 30))
  r <- factor(c("low", "mid", "high", "top")[o], c("low", "mid", "high", "top"), ordered = TRUE)
  b <- h == 1
  xm <- ifelse(i %% 7 == 0, NA, x)
  gm <- ifelse(i %% 5 == 0, NA, g)
  bm <- ifelse(i %% 4 == 0, NA, b)
})

terms <- c(
  # Precedence and arithmetic
  "I(2 * n %% 5)", "I(n %% 5 * 2)", "I(x / n %/% 2)", "I(x %/% 7)", "I(-n %% 4)", "I(n %% -4)",
  "I(n %% 5 %% 3)", "I(n %% 2^2)", "I(x %% 2.5)", "I(-z^2)", "I(2^-z)", "I(t^t^2)", "I((-n)^2)",
  "I(z**2)", "I(x - z - n)", "I(x / z / n)", "I(x - -z)", "I(+x)", "I(n + 1L)", "I(n * 1e2L)", "I(n + 010)",
  "I(x * .5 + 5.)", "I(x * pi)", "I(b + b)", "I(-b)", "I(x * (TRUE + T + F))", "I((x > 50) - (z > 3))",
  # Logic
  "I(!h)", "I(!b)", "I(!x > 50)", "I(x * !h)", "I(x + !h - 1)", "I(b == !z > 3)", "I(!b & z > 3)",
  "I(b | z > 3 & x < 50)", "I(h & n - 5)", "xor(b, z > 3)", "I(b == T)", "I(n != 5)", "I(n <= 5)", "I(g > 'a')",
  "I(n %in% 3:6)", "I(x * n %in% c(4, 5))", "I(x + n %in% 4:5)", "I(n %in% 2:3 * 2)", "I(!g %in% c('a', 'b'))",
  "I(g %in% 'a')", "I(n %in% c('4', '5'))", "I(num %in% 4:6)", "I(k %in% c('10', '40'))", "I(q %in% c('bus', 'x'))",
  "I(n %in% 3:5 == b)", "I(-n %in% -4:-6)", "I(n %% 3 %in% 1:2)", "is.element(n, c(3, 9))", "as.logical(n - 5)",
  "I(k == '10')", "I(k != 10)", "I('bus' == q)", "I(q == as.character(m))", "I(factor(f) == 2)", "I(r >= 'mid')", "I('high' > r)",
  "I(ordered(g, c('c', 'a', 'b')) < 'b')", "I(ordered(f) > 2)", "I(cut(x, c(0, 45, 55, 99)) == '(45,55]')",
  # Missing values that a term keeps
  "is.na(xm)", "I(!is.na(gm))", "I(is.na(xm) | xm > 50)", "I(!is.na(xm) & xm != 50)", "is.na(xm > 50)",
  "is.na(xm > 50 & b)", "is.na(xm > 50 | b)", "is.na(!bm)", "is.na(ifelse(xm > 50, 1, 0))", "is.na(gm == 'a')",
  "is.na(cut(x, c(40, 60)))", "is.na(factor(gm))", "is.na(ifelse(x > 50, NA, x))", "ifelse(is.na(bm), FALSE, bm)",
  "ifelse(is.na(xm), mean(xm, na.rm = TRUE), xm)", "ifelse(is.na(xm), median(xm, TRUE), xm)",
  "ifelse(is.na(xm), 0, scale(xm))", "ifelse(is.na(gm), 'none', gm)", "I(is.na(gm) | gm %in% 'a')",
  "ifelse(is.na(xm), 'none', ifelse(xm > quantile(xm, 0.3, na.rm = T), 'high', 'low'))",
  "ifelse(is.na(xm), 0, xm / sd(xm, na.rm = TRUE) + max(xm, na.rm = TRUE))", "pmin(xm, 55, na.rm = TRUE)",
  "ifelse(is.na(xm), 0, as.numeric(cut(xm, 3)))", "ifelse(is.na(bm), 'u', as.character(bm))",
  # Functions of each row
  "log(x)", "log(x, 3)", "log(x, base = 2)", "log(b + 1)", "floor(log(10^f, 10))", "log2(x)", "log10(x)", "log1p(z)",
  "exp(t)", "expm1(t)", "sqrt(x)", "abs(x - 50)", "sign(x - 50)", "floor(z)", "ceiling(z)", "trunc(3 - z)", "sin(z)",
  "cos(z)", "tan(t / 2)", "tanh(z)", "exp(b)", "round(x)", "round(z, 1)", "round(w, digits = 1)", "round(x, -1)",
  "round(-t / 10, 2)", "round(year, -1)", "round(n / 2)", "pmin(x, 50)", "pmax(z, t, w)", "pmin(n, f * 2, 7)",
  "ifelse(b, x, z)", "ifelse(h, 1, -1)", "ifelse(test = x > 50, no = 0, yes = z)", "ifelse(b, g, 'none')",
  "ifelse(b, 'none', ifelse(z > 3, 'some', 0))", "ifelse(b, z > 3, x > 50)", "ifelse(b, z > 3, 5)",
  "as.numeric(x)", "as.numeric(b)", "as.numeric(num)", "as.numeric(q)", "as.numeric(k)", "as.double(r)",
  "as.numeric(factor(g))", "as.numeric(factor(q))", "as.numeric(as.factor(q))", "as.numeric(factor(n))",
  "as.numeric(as.character(k))", "as.numeric(factor(g, levels = c('c', 'x', 'a', 'b')))",
  "as.numeric(relevel(factor(g), 'c'))", "as.numeric(cut(x, c(0, 45, 55, 99)))", "as.numeric(interaction(q, h))",
  "as.integer(3 - z)", "as.integer(x > 50)", "as.integer(q)", "poly(as.integer(r), 2)", "as.character(q)",
  # Summaries
  "I(x - mean(x))", "I(x - mean(x, 0.1))", "I(z - mean(z, trim = 0.25))", "I(x - mean(b))", "I(x > median(x))",
  "I(x / sd(x))", "I(x / var(x))", "I(x / IQR(x))", "I(x / sum(x))", "I(x - min(x))", "I(x / max(x, 100))",
  "I(x - min(x, z))", "I(x > quantile(x, 0.9))", "I(x - quantile(x, probs = 1 / 3, names = FALSE, type = 7))",
  "I(x - mean(x[h == 1]))", "I(x - mean(log(x[b])))", "pmin(x, quantile(x, 0.95))", "I(x / sd(x - mean(x)))",
  # Factors
  "factor(f)", "as.factor(f)", "factor(q)", "factor(f, levels = 4:1)", "factor(f, c('2', '1', '3', '4'))",
  "factor(g, levels = c('c', 'x', 'a', 'b'))", "factor(h, labels = c('no', 'yes'))", "factor(f, labels = 'L')",
  "factor(f, 1:4, c('lo', 'lo', 'mid', 'hi'))", "factor(q, labels = c('z', 'y', 'x'))", "factor(n %% 3)",
  "factor(g, ordered = TRUE)", "ordered(f)", "as.ordered(g)", "ordered(g, levels = c('b', 'c', 'a'))", "0 + ordered(f)",
  "ordered(h, labels = c('z', 'a'))", "relevel(factor(g), ref = 'b')", "relevel(factor(g), 3)", "relevel(q, ref = 3)",
  "relevel(factor(f), ref = '2')", "relevel(factor(f), ref = 2)", "relevel(k, ref = '20')", "relevel(k, 4)",
  "relevel(relevel(factor(g), 'b'), 'c')", "relevel(factor(b), 'TRUE')", "factor(relevel(q, 'car'))",
  "relevel(cut(x, c(0, 45, 55, Inf)), ref = '(55,Inf]')", "interaction(g, h)", "interaction(q, b, drop = TRUE)",
  "interaction(g, h, sep = '_', lex.order = TRUE)", "interaction(relevel(factor(g), 'c'), h, x > 50)",
  "C(factor(g), contr.sum)", "C(factor(f), contr.helmert)", "C(factor(f), contr.poly)", "C(factor(g), contr.SAS)",
  "C(factor(g), contr.treatment)", "C(factor(g), contr.treatment(3, base = 2))", "0 + C(factor(g), contr.sum)",
  "cut(x, c(0, 45, 55, 99))", "cut(x, breaks = c(99, 45, -Inf, 55))", "cut(n, c(3, 6, 9, 13), right = FALSE)",
  "cut(n, c(3, 6, 9, 12), include.lowest = TRUE)", "cut(n, c(3, 6, 12), include.lowest = T, right = F)",
  "cut(n, c(3, 6, 12), NULL, TRUE)", "cut(x, c(0, 45, 55, 99), labels = FALSE)", "cut(x, 4)", "cut(n, 3, right = FALSE)",
  "cut(x, c(0, 45, 55, 99), labels = c('low', 'mid', 'high'))", "cut(x, c(0, 45, 55, 99), c('out', 'in', 'out'))",
  "cut(z, 3, dig.lab = 5)", "cut(x, c(0, 45, 55, 99), ordered_result = TRUE)", "cut(x, quantile(x), include.lowest = TRUE)",
  "cut(x, quantile(x, 0:5 / 5), include.lowest = TRUE)", "cut(z, c(-Inf, quantile(z, c(1, 2) / 3), Inf))",
  "cut(year, quantile(year, seq(0, 1, 0.1)), include.lowest = TRUE, labels = FALSE)", "cut(x, seq(0, 100, by = 25))",
  "cut(t, seq(from = 0, to = 2, length.out = 5))", "cut(n, seq(2, by = 5, length.out = 3))", "cut(f, seq(0, 4))",
  # Scaling, polynomials and splines
  "scale(x)", "scale(x, scale = FALSE)", "scale(x, center = FALSE)", "scale(x, 20, 5)", "scale(x, 0, 1)", "scale(x, 1)",
  "scale(x, F, F)", "scale(x, center = median(x), scale = IQR(x))", "scale(x, TRUE, 2 * sd(x))", "I(scale(x)^2)",
  "scale(b)", "scale(poly(x, 2, raw = TRUE))", "poly(x)", "poly(x, 3)", "poly(x, degree = 2L)", "poly(z, 2 * 1, raw = T)",
  "I(poly(x, 2) * z)", "I(poly(x, 1) * z)", "bs(x)", "bs(x, 5)", "bs(x, df = 4, degree = 2)", "bs(x, degree = 1, knots = 50)",
  "bs(x, knots = c(55, 45))", "0 + bs(x, df = 5, intercept = TRUE)", "bs(x, df = 5, Boundary.knots = c(35, 65))",
  "bs(x, 5, NULL, 3, FALSE, c(0, 100))", "bs(x, knots = quantile(x, 1:2 / 3))", "splines::bs(z, df = 4)", "ns(x)", "ns(x, 3)",
  "ns(x, knots = c(45, 55))", "0 + ns(x, df = 4, intercept = TRUE)", "ns(x, df = 3, Boundary.knots = c(40, 60))",
  "ns(x, df = 3, Boundary.knots = c(60, 40))", "ns(x, knots = 50, Boundary.knots = range(x))", "ns(n, knots = 5:6)",
  "ns(x, 3, Boundary.knots = quantile(x, c(0.05, 0.95)))", "ns(log(z), df = 2)", "rcs(x)", "rcs(x, 3)", "rcs(z, 4)",
  "rms::rcs(x, 7)", "rcs(x, c(40, 50, 65))", "rcs(x, parms = c(35, 45, 55, 65))", "rcs(n, 4)",
  "rcs(pmax(x, 45), 4)", "rcs(pmin(x, 55), 3)", "rcs(pmin(pmax(x, 40), 60), 3)", "rcs(pmin(pmax(x, 40), 60))", "rcs(pmin(n, 8))",
  # Between terms
  "x * z * h", "(x + z + h)^2", "(x + z + h + t)^3 - x:z", "((x + z + h + t)^2)^2", "(x + z):(h + t)", "(x + z) * (h + t)",
  "x / z / h", "(x + z) / h", "x / (z + h)", "x + z %in% x", "x %in% (z + h)", "(x + z) %in% h", "x * z %in% h",
  "x:z %in% h", "x * z / h", "x / z * h", "x + z - z", "x - 1", "-1 + x", "x + 0", "x - 0", "0 + x + 1", "0 + (1 + x)",
  "x + (z - 1)", "x - (z - 1)", "(1 + x) * z", "x:x", "(x + z)^2L", "x + (z > 3)", "x > 50", "x + !h", "x + +z", "g * h", "g / x", "0 + g:x"
)

rows <- c(1:10, 14, 35, which.min(d$x), which.max(d$x))
describe <- function(term, data = d, shown = rows) {
  formula <- as.formula(paste("y ~", term))
  x <- suppressWarnings(model.matrix(formula, model.frame(formula, data, na.action = na.fail, drop.unused.levels = TRUE)))
  # The weighted sums hold every row without listing it.
  list(rows = c(x[shown, ]), sums = I(c(sin(seq_len(nrow(x))) %*% x)))
}
values <- list(rows = rows, terms = sapply(terms, describe, simplify = FALSE), few_rows = describe("rcs(x, 4)", d[1:60, ], 1:3))
write_json(values, "tests/reference/formulas.json", digits = I(11), auto_unbox = TRUE)
