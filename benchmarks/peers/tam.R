# TAM: fixed-person calibration, timed; then fixed-item and free marginal calibration, for their estimates.
suppressMessages(library(TAM))
folder <- commandArgs(TRUE)[1]
load <- function(name) as.matrix(read.csv(file.path(folder, name), header = FALSE, na.strings = "nan"))
say <- function(name, values) cat(name, format(values, digits = 10), "\n")

new <- load("new.csv")
theta <- load("theta.csv")[, 1]
quiet <- capture.output(seconds <- system.time(
  fit <- tam.jml(new, theta.fixed = cbind(seq_along(theta), theta), bias = FALSE, verbose = FALSE)
)[["elapsed"]])
say("seconds", seconds)

sparse <- load("sparse.csv")
bank <- load("bank.csv")[, 1]
control <- list(nodes = seq(-8, 8, length.out = 81), conv = 1e-6, convD = 1e-6, maxiter = 5000)
fixed <- tam.mml(sparse, xsi.fixed = cbind(seq_along(bank), bank), control = control, verbose = FALSE)
say("fixed_item", fixed$xsi$xsi)
say("free", tam.mml(sparse, control = control, verbose = FALSE)$xsi$xsi)
