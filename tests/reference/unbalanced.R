# Writes unbalanced.csv, a simulated design, and unbalanced.json: what lme4, lmerTest and emmeans
# make of it. Run it in this folder.
suppressPackageStartupMessages({ library(lmerTest); library(emmeans) })
emm_options(lmer.df = "satterthwaite")

set.seed(1)
n <- 260
d <- data.frame(
  g = sample(sprintf("g%02d", 1:24), n, TRUE, runif(24, 0.3, 1)),
  h = sample(sprintf("h%d", 1:7), n, TRUE),
  a = sample(c("p", "q", "r"), n, TRUE, c(0.5, 0.3, 0.2)),
  x = round(rnorm(n, 2), 3), z = round(runif(n, 1, 9), 3), w = round(runif(n, 0.3, 4), 2)
)
group <- as.integer(factor(d$g))
d$b <- ifelse(group %% 3 == 0, "u", "v")
d$y <- round(
  0.5 * d$x + 0.4 * (d$a == "q") + 0.6 * (d$a == "r" & d$b == "u") + 0.1 * d$z + rnorm(n) +
    rnorm(24)[group] + 0.8 * rnorm(24)[group] * (d$x - 2) + 0.6 * rnorm(7)[factor(d$h)], 3)
write.csv(d, "unbalanced.csv", row.names = FALSE, quote = FALSE)

describe <- function(formula, weighted = FALSE, profile = FALSE) {
  m <- do.call(lmer, list(as.formula(formula), d, weights = if (weighted) d$w))
  means <- suppressMessages(as.data.frame(emmeans(m, "a", data = d)))
  limits <- if (profile) confint(refitML(m), signames = FALSE, quiet = TRUE)
  # With weights, lme4's profiles of fixed effects are a fifteenth of its Wald intervals' width.
  if (weighted) limits <- limits[1:2, ]
  tests <- as.matrix(anova(m))[, 3:5]
  # In b / a, lmerTest tests b at the first level of a. Type III averages over a, as emmeans does.
  if (grepl("b / a", formula)) tests["b", ] <- unlist(suppressMessages(joint_tests(m, data = d, at = list(x = 2, z = 5)))[1, 2:4])
  list(
    formula = formula, weighted = weighted, deviance = REMLcrit(m), sigma = sigma(m),
    fixed = data.frame(term = names(fixef(m)), unname(coef(summary(m))[, 1:3])),
    f_tests = data.frame(term = rownames(anova(m)), unname(tests)),
    means = data.frame(unname(as.matrix(means[, 2:4]))),
    effects = as.data.frame(ranef(m)), fitted = unname(head(fitted(m), 10)),
    profile = if (profile) data.frame(parameter = rownames(limits), unname(limits), row.names = NULL)
  )
}
jsonlite::write_json(list(
  describe("y ~ a * b + x + (x | g) + (1 | h)", profile = TRUE),
  describe("y ~ a * x + b + (1 | g)", weighted = TRUE, profile = TRUE),
  describe("y ~ a * b * x + (x || g)"),
  describe("y ~ b / a + poly(z, 2) + scale(x) + (1 | g:h) + (1 | g)"),
  describe("log(y + 9) ~ (a + b + sqrt(z))^2 + I(x^2 / 2) - b:sqrt(z) + (1 | g)")
), "unbalanced.json", auto_unbox = TRUE, digits = 8, dataframe = "values", null = "null")
