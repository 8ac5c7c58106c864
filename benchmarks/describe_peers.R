# Usage: Rscript describe_peers.R DATA.csv REPEATS
# Prints each job's name and its fastest time, for the jobs of describe_speed.py.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({
  library(survival)
  library(splines)
  library(cmprsk)
})
d <- read.csv(arguments[1])
names <- c("arm", grep("^x", names(d), value = TRUE))
model <- function(terms, y = "Surv(time, cause == 1)") reformulate(terms, y, env = globalenv())
checked <- function(formula) cox.zph(coxph(formula, d, x = TRUE))
horizon <- median(d$time)

jobs <- list(
  "Groups" = function() {
    summary(survfit(model("arm"), d, conf.type = "log-log"), times = horizon)
    survdiff(model("arm"), d)
    checked(model("arm"))
  },
  "Restricted means" = function() summary(survfit(model("arm"), d), rmean = horizon)$table,
  "Absolute risks and Gray's test" = function() cuminc(d$time, d$cause, d$arm),
  "Hazard ratios" = function() checked(model(names)),
  "With strata" = function() checked(model(c(names, "strata(centre)"))),
  "With a spline" = function() checked(model(c(names[-2], "ns(x0, 3)"))),
  "With late entry" = function() checked(model(names, "Surv(entry, time, cause == 1)")),
  "Unadjusted ratios" = function() for (name in names) coxph(model(name), d),
  "Ratios by period" = function() {
    cuts <- c(0, quantile(d$time[d$cause == 1], 1:3 / 4), Inf)
    for (k in 1:4) {
      y <- sprintf("Surv(time, cause == 1 & time <= %s)", cuts[k + 1])
      coxph(model(names, y), d[d$time > cuts[k], ])
    }
  },
  "Subgroups" = function() {
    for (name in names[2:13]) {
      d$high <- d[[name]] > median(d[[name]])
      for (part in split(d, d$high)) coxph(model("arm"), part)
      anova(coxph(model("arm + high"), d), coxph(model("arm * high"), d))
    }
  },
  "Fine-Gray, 3,000 patients" = function() with(d[1:3000, ], crr(time, cause, d[1:3000, names]))
)
for (job in names(jobs)) {
  repeats <- if (startsWith(job, "Fine")) 1 else as.integer(arguments[2])
  cat(job, "\t", min(replicate(repeats, sum(system.time(jobs[[job]]())[1:2]))), "\n", sep = "")
}
