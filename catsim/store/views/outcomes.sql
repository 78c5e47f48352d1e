-- What a design is judged by.

CREATE VIEW final_recovery AS -- A row a replication and parameter, from the last calibration that covered each item.
SELECT
    condition_id, -- See conditions.
    replication, -- Counted from 1.
    parameter, -- As in estimates.
    count(estimate) FILTER (WHERE rejected IS NOT true) AS survivors, -- Items with an estimate that no screen rejected.
    avg(error) AS bias, -- Mean of estimate minus true value.
    sqrt(avg(error * error)) AS rmse, -- Root mean squared error.
    avg(covered::INTEGER) AS coverage, -- The share of 95% intervals that hold the true value.
    max(coalesce(se, 'inf'::DOUBLE)) AS max_se, -- The largest SE; infinite if an item has none.
    sqrt(avg(pow(last.curve_error, 2))) AS curve_rmse -- On the row for b: the root mean square of curve_error.
FROM (
    FROM item_errors QUALIFY calibration_id = max(calibration_id) OVER (PARTITION BY condition_id, replication, item_id)
) AS last LEFT JOIN item_fit USING (condition_id, replication, calibration_id, item_id)
GROUP BY condition_id, replication, parameter ORDER BY condition_id, replication, parameter;

CREATE VIEW outcomes AS -- What a design is judged by: one row for a run, and one a replication for a study.
SELECT
    condition_id, -- See conditions.
    replication, -- Counted from 1. One that failed has no figures.
    examinees, -- Sittings finished.
    weeks, -- From the opening to the end.
    written, -- New items: the pool, or a rolling programme's backlog and all that were written after.
    coalesce(survivors, 0) / nullif(weeks * 7 / 365.25, 0)
        AS survivors_per_year, -- Items with a final estimate that no screen rejected, over the years from the opening.
    rmse, -- Of sound items' final b or delta, in logits.
    max_se, -- The largest final SE of b or delta; infinite if a calibration left an item without one.
    field_test_minutes, -- The time that a sitting spends on seeded items, on average.
    sitting_minutes, -- The length of a sitting, on average.
    timed_out, -- The share of sittings that reached the time limit.
    unused_cases, -- The share of field-test responses that went to items already finished.
    pass_rate, -- The share who passed.
    accuracy, -- The share whose result is the one their true ability deserves.
    max_exposure, -- The largest share of a test's sittings in which one item was scored.
    drift_at_cut AS drift -- Logits by which passing got easier in the last full year, if new items join the bank.
FROM replications
LEFT JOIN (FROM final_recovery WHERE parameter IN ('b', 'delta')) AS final USING (condition_id, replication)
ORDER BY condition_id, replication;
