# mirtCAT: the same test, with exposure control but without content control or field testing.
suppressMessages(library(mirtCAT))
b <- scan(commandArgs(TRUE)[1], quiet = TRUE)
model <- generate.mirt_object(data.frame(a1 = 1, d = -b), "2PL")
set.seed(1)
answers <- generate_pattern(model, Theta = matrix(rnorm(4, 0, 0.49)))
design <- list(min_items = 60, max_items = 250, classify = -0.55, classify_CI = 0.95, exposure = rep(5, length(b)))
used <- system.time(
  mirtCAT(mo = model, local_pattern = answers, method = "MAP", criteria = "MI", start_item = "MI", design = design)
)
cat("per_cpu_second", nrow(answers) / (used[["user.self"]] + used[["sys.self"]]), "\n")
