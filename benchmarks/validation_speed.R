# Usage: Rscript validation_speed.R DATA.csv TIME REPEATS
# With a column `risk`: the fastest seconds for the scores, the calibration and the decision curve; then the AUC.
# Without: the seconds and C of rms's cross-validation of the other columns, then the seconds and AUC of riskRegression's.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
data.table::setDTthreads(1)
data <- read.csv(arguments[1])
when <- as.numeric(arguments[2])
fastest <- function(action) min(replicate(as.integer(arguments[3]), system.time(action())[["elapsed"]]))

if (is.null(data$risk)) {
  suppressMessages(library(rms))
  model <- reformulate(names(data)[-(1:2)], quote(Surv(time, cause)))
  by_rms <- function() {
    fit <- cph(model, data, x = TRUE, y = TRUE, surv = TRUE, time.inc = when)
    capture.output(calibrate(fit, cmethod = "KM", m = 500, u = when, method = "crossvalidation", B = 5))
    (1 + validate(fit, method = "crossvalidation", B = 5)["Dxy", "index.corrected"]) / 2
  }
  by_score <- function() {
    fit <- eval(bquote(coxph(.(model), data = data, x = TRUE)))
    found <- Score(list(fit), Surv(time, cause) ~ 1, data, times = when * 1:25 / 25, summary = "ipa",
                   split.method = "cv5", B = 1, progress.bar = NULL, verbose = -1)
    tail(found$AUC$score$AUC, 1)
  }
  cat(fastest(by_rms), by_rms(), fastest(by_score), by_score())
  quit()
}

data$cll <- log(-log(1 - pmin(data$risk, 1 - 1e-9)))
competes <- any(data$cause == 2)

scores <- function() Score(list(data$risk), Hist(time, cause) ~ 1, data, times = when, cause = 1, summary = "ipa")

calibration <- function() {
  observed <- survfit(Surv(time, factor(cause)) ~ 1, data, se.fit = FALSE)
  if (competes) {
    data$value <- pseudo(survfit(Surv(time, factor(cause)) ~ 1, data, se.fit = FALSE, model = TRUE), when)[, 2]
    for (formula in c(value ~ cll, value ~ splines::ns(cll, 2))) {
      glm(formula, quasi("cloglog"), data, mustart = pmin(pmax(risk, 0.01), 0.99))
    }
  } else {
    coxph(Surv(pmin(time, when), cause & time <= when) ~ cll, data)
    basehaz(coxph(Surv(pmin(time, when), cause & time <= when) ~ splines::ns(cll, 2), data, x = TRUE))
  }
}

decisions <- function() {
  for (threshold in 1:36 / 40) {
    treated <- data[data$risk > threshold, ]
    if (nrow(treated)) prodlim(Hist(time, cause) ~ 1, treated)
  }
}

cat(sapply(c(scores, calibration, decisions), fastest), format(scores()$AUC$score$AUC, digits = 12))
