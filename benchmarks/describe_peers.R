# Usage: Rscript describe_peers.R DATA.csv REPEATS
# Prints each job's name and its fastest time, for the jobs of describe_speed.py.
arguments <- commandArgs(trailingOnly = TRUE)
suppressMessages({
  library(survival)
  library(splines)
  library(cmprsk)
  library(MatchIt)
})
d <- read.csv(arguments[1])
names <- c("arm", grep("^x", names(d), value = TRUE))
model <- function(terms, y = "Surv(time, cause == 1)") reformulate(terms, y, env = globalenv())
checked <- function(formula) cox.zph(coxph(formula, d, x = TRUE))
horizon <- median(d$time)

# Matching, its balance, the robust ratio, and the curves with their restricted means. Survcore's propensity model has a
# spline for each number, so the like-for-like peer has too; it has no products or prognostic score.
matched <- function(terms) {
  pairs <- matchit(model(terms, "treated"), d, link = "linear.logit", caliper = 0.2)
  summary(pairs)
  m <- match.data(pairs, data = d)
  coxph(model("treated"), m, cluster = subclass)
  summary(survfit(model("treated"), m, cluster = subclass), times = horizon, rmean = horizon)
}
curved <- sprintf("ns(%s, 4)", names[-1])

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
  "Treatments" = function() matched(curved),
  "Treatments, matched" = function() matched(curved),
  "Treatments, against straight lines in R" = function() matched(names[-1]),
  "Fine-Gray, 3,000 patients" = function() with(d[1:3000, ], crr(time, cause, d[1:3000, names]))
)
for (job in names(jobs)) {
  repeats <- if (grepl("^(Fine|Treat)", job)) 1 else as.integer(arguments[2])
  cat(job, "\t", min(replicate(repeats, sum(system.time(jobs[[job]]())[1:2]))), "\n", sep = "")
}
