-- The figures of one simulation. A study's workers read these same views to fill its table of replications.

CREATE VIEW item_use AS -- A row for each item that was seeded, and for each that was scored.
SELECT
    item_id, -- See items.
    is_field_test, -- True for its use as a seeded item.
    count(*) AS responses, -- Times it was given.
    count(*) FILTER (WHERE is_valid) AS valid_cases, -- Responses that count.
    sum(CASE WHEN is_field_test THEN seconds END) AS seconds -- The time that examinees spent on it, if it was seeded.
FROM responses GROUP BY item_id, is_field_test;

CREATE VIEW duration AS -- One row: how long the run went on.
SELECT
    1 AS condition_id, -- Always 1.
    1 AS replication, -- Always 1.
    count(*) AS examinees, -- Sittings finished.
    (epoch(greatest(max(finished_at), (SELECT max(occurred_at) FROM events))) - (SELECT epoch(min(occurred_at)) FROM events))
        / 604800 AS weeks -- From the opening to the end.
FROM examinees;

CREATE VIEW replications AS -- One row: the figures that a study keeps of each replication.
WITH sittings AS (
    SELECT avg(minutes) AS sitting_minutes, avg(coalesce(minutes >= time_limit, false)::INTEGER) AS timed_out
    FROM (
        SELECT (epoch_us(finished_at) - epoch_us(started_at)) / 60e6 AS minutes,
            (SELECT json_extract_string(scenario, '$.behaviour.time_limit_minutes')::DOUBLE FROM run) AS time_limit
        FROM examinees
    )
), history AS (
    SELECT greatest(count(*) FILTER (WHERE event = 'written'), count(*) FILTER (WHERE event = 'seeded')) AS written,
        count(*) FILTER (WHERE event = 'survived') AS survived
    FROM events
), needs AS (
    -- An SE falls as the root of the cases, so the last calibration tells how many of them met the target.
    SELECT item_id, arg_max(valid_cases * se * se, calibration_id) AS variance_of_one_case
    FROM estimates WHERE parameter IN ('b', 'delta') GROUP BY item_id
), used AS (
    SELECT sum(seconds) / 60 AS field_test_minutes,
        sum(responses * greatest(0, 1 - needed / valid_cases)) FILTER (WHERE is_field_test)
            / sum(responses) FILTER (WHERE is_field_test) AS unused_cases
    FROM (
        SELECT is_field_test, responses, nullif(valid_cases, 0) AS valid_cases, seconds, CASE
            WHEN target_se ISNULL THEN nullif(cases, 0)
            WHEN variance_of_one_case NOTNULL THEN greatest(cases, variance_of_one_case / pow(target_se, 2))
        END AS needed
        FROM item_use LEFT JOIN needs USING (item_id) LEFT JOIN goals ON true
    )
)
SELECT
    condition_id,
    replication,
    NULL::VARCHAR AS error, -- In a study, why the replication failed.
    duration.examinees,
    weeks,
    mean_length,
    pass_rate,
    accuracy,
    CASE WHEN (SELECT rolling FROM goals) THEN survived END
        AS survived, -- In a rolling programme, the new items that no screen rejected.
    drift_at_cut, -- That of final_drift.
    changed_per_10000, -- That of final_drift.
    written, -- See outcomes.
    coalesce(field_test_minutes, 0) / nullif(duration.examinees, 0) AS field_test_minutes, -- See outcomes.
    sitting_minutes, -- See outcomes.
    timed_out, -- See outcomes.
    unused_cases, -- See outcomes.
    (SELECT max(rate) FROM test_exposure) AS max_exposure -- See outcomes.
FROM duration CROSS JOIN sittings CROSS JOIN history CROSS JOIN used
LEFT JOIN (FROM decision_accuracy ORDER BY group_name NULLS FIRST LIMIT 1) AS everybody ON true
LEFT JOIN final_drift ON true;
