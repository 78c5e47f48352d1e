# R mirt: fixed-item calibration of Rasch items, with the population free and without standard errors.
suppressMessages(library(mirt))
folder <- commandArgs(TRUE)[1]
data <- read.csv(file.path(folder, "anchored.csv"), header = FALSE, na.strings = "nan")
bank <- scan(file.path(folder, "bank.csv"), quiet = TRUE)

seconds <- system.time({
  values <- mirt(data, 1, "Rasch", pars = "values")
  held <- which(values$name == "d")[seq_along(bank)]
  values$value[held] <- -bank
  values$est[held] <- FALSE
  values$est[values$name == "MEAN_1"] <- TRUE
  fit <- mirt(data, 1, "Rasch", pars = values, quadpts = 31, theta_lim = c(-3, 3), verbose = FALSE)
})[["elapsed"]]
cat("seconds", seconds, "\n")
cat("b", format(-coef(fit, simplify = TRUE)$items[, "d"], digits = 10), "\n")
