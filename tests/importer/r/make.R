# Writes the invented files beside it: Rscript make.R
d <- data.frame(
  id = sprintf("P%02d", 1:6), status = factor(c("Dead", "Alive", "Dead", NA, "Dead", "Alive")),
  span = as.difftime(c(1, 2, 3, 4, NA, 6), units = "weeks"), grade = factor(c(3, 1, 2, 2, 3, 1), levels = 3:1),
  n = c(1L, NA, 3:6), site = c("Z\u00fcrich", NA, "a", "a", "b", "c"), day = as.Date("2020-01-31") + c(0, 1, NA, 3:5),
  at = as.POSIXct("2020-06-01 00:00", tz = "Asia/Tokyo") + 3600 * (0:5)
)
attr(d$n, "label") <- "Positive nodes"
d$sex <- structure(c(1, 2, 1, 2, 1, 2), labels = c(Male = 1, Female = 2), class = c("haven_labelled", "double"))
d$months <- c(5, 8, 9, 12, 20, 31)
d$died <- c(1, 0, 1, 0, 1, 0)
saveRDS(d, "kinds.rds")
labs <- data.frame(id = c("P02", "P01"), albumin = c(3.1, 4.2))
surv <- data.frame(y = survival::Surv(d$months, d$died))
f <- function() stop("never run")
save(f, d, labs, surv, file = "workspace.RData", compress = "xz")
