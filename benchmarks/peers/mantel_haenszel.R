# Prints tests/calibration/reference/mantel-haenszel.csv from the counts in the file that it is given.
# tests/calibration/test_dif.py says how to run it. It needs the package coin.
counts <- read.csv(commandArgs(TRUE)[1])
cat("item,odds_ratio,log_se,p\n")
for (own in split(counts, counts$item)) {
  table <- xtabs(people ~ group + score + stratum, own)
  table <- table[, apply(table, 2, sum) > 0, apply(table, 3, sum) > 1]
  scores <- as.numeric(dimnames(table)$score)
  # Liu and Agresti's odds ratio is Mantel and Haenszel's over the tables of every cut. That SE holds for one cut only.
  cuts <- sapply(head(scores, -1), function(cut) apply(table, 3, function(t) t %*% cbind(scores > cut, scores <= cut)))
  test <- mantelhaen.test(array(cuts, c(2, 2, length(cuts) / 4)))
  se <- if (length(scores) == 2) diff(log(test$conf.int)) / 2 / qnorm(0.975) else NaN
  p <- if (length(scores) == 2) test$p.value else coin::pvalue(coin::lbl_test(as.table(table), scores = list(score = scores)))
  cat(sprintf("%d,%.8g,%.8g,%.8g\n", own$item[1], test$estimate, se, p))
}
