# Usage: Rscript validation_speed.R DATA.csv TIME REPEATS
# Prints the fastest seconds for the scores, the calibration and the decision curve; then the AUC.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({
  library(survival)
  library(prodlim)
  library(riskRegression)
})
data.table::setDTthreads(1)
data <- transform(read.csv(arguments[1]), cll = log(-log(1 - pmin(risk, 1 - 1e-9))))
when <- as.numeric(arguments[2])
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

fastest <- function(action) min(replicate(as.integer(arguments[3]), system.time(action())[["elapsed"]]))
cat(sapply(c(scores, calibration, decisions), fastest), format(scores()$AUC$score$AUC, digits = 12))
