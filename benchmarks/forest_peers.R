# Usage: Rscript forest_peers.R PEER DATA.csv THREADS REPEATS
# Prints the fastest time to fit 100 trees and read out-of-bag curves at 30 times. Event 2 competes.
arguments <- commandArgs(trailingOnly = TRUE)
peer <- arguments[1]
threads <- as.integer(arguments[3])
options(rf.cores = threads, mc.cores = 1)
suppressMessages({
  library(survival)
  library(peer, character.only = TRUE)
})
data <- read.csv(arguments[2])
times <- quantile(data$time[data$event == 1], seq(0.05, 0.9, length.out = 30), type = 1)

read_at_times <- function(steps, curves, first = 1) cbind(first, curves)[, findInterval(times, steps) + 1]
job <- switch(peer,
  randomForestSRC = function() {
    fit <- rfsrc(Surv(time, event) ~ ., data, ntree = 100)
    if (max(data$event) > 1) {
      read_at_times(fit$time.interest, fit$cif.oob[, , 1], 0)
    } else {
      read_at_times(fit$time.interest, fit$survival.oob)
    }
  },
  aorsf = function() {
    orsf(data, Surv(time, event) ~ ., n_tree = 100, n_thread = threads, importance = "none",
         oobag_pred_horizon = unname(times))$pred_oobag
  },
  ranger = function() {
    fit <- ranger(Surv(time, event) ~ ., data, num.trees = 100, num.threads = threads, verbose = FALSE)
    read_at_times(fit$unique.death.times, fit$survival)
  }
)
cat(min(replicate(as.integer(arguments[4]), system.time(job())[["elapsed"]])), "\n")
