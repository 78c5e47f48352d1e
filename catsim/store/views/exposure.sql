-- A run's views of the scored test: its use of the bank, and its error along the scale.

CREATE VIEW tests AS -- A row for each scored test. Groups with the same items and start share one.
SELECT
    coalesce(test_id, 1) AS test_id, -- Counted from 1.
    string_agg(group_name, ', ' ORDER BY group_name) AS group_names, -- The groups that sat it.
    sum(sittings)::BIGINT AS examinees -- Sittings finished.
FROM (SELECT group_name, count(*) AS sittings FROM examinees WHERE test_length > 0 GROUP BY group_name) AS sat
LEFT JOIN group_tests USING (group_name) GROUP BY coalesce(test_id, 1) ORDER BY 1;

CREATE VIEW test_exposure AS -- A row for each test and each item of the bank that it may give, promoted ones included.
WITH given AS (
    -- With one test group_tests is empty, which spares a join of every response.
    SELECT 1 AS test_id, item_id, count(*) AS times FROM responses
    WHERE NOT is_field_test AND NOT EXISTS (FROM group_tests) GROUP BY item_id
    UNION ALL
    SELECT test_id, item_id, count(*) FROM responses
    JOIN (SELECT examinee_id, test_id FROM examinees JOIN group_tests USING (group_name)) AS sat USING (examinee_id)
    WHERE NOT is_field_test GROUP BY test_id, item_id
)
SELECT
    test_id, -- See tests.
    item_id, -- See items.
    coalesce(times, 0) AS responses, -- Times it was scored in that test.
    coalesce(times, 0) / examinees AS rate -- The share of that test's sittings in which it was.
FROM tests CROSS JOIN items LEFT JOIN given USING (test_id, item_id) ANTI JOIN ineligible_items USING (test_id, item_id)
WHERE role = 'operational' OR item_id IN (SELECT item_id FROM events WHERE event = 'promoted')
ORDER BY test_id, item_id;

CREATE VIEW bank_use AS -- A row for each test: how evenly it used the items that it may give.
SELECT
    test_id,
    group_names,
    examinees,
    count(*) AS items, -- Those that it may give.
    max(rate) AS max_rate, -- The greatest share of sittings in which one of them was scored.
    (SELECT json_extract_string(scenario, '$.test.max_exposure')::DOUBLE FROM run) AS cap, -- test.max_exposure.
    sum(responses * (responses - 1)) / nullif((examinees - 1) * sum(responses), 0)
        AS overlap, -- The items that two sittings share, on average over all pairs, as a share of the mean length.
    avg((responses = 0)::INTEGER) AS unused -- The share of the items that were never scored.
FROM test_exposure JOIN tests USING (test_id) GROUP BY test_id, group_names, examinees ORDER BY test_id;

CREATE VIEW error_by_ability AS -- The scored test's error, by true ability or in a replay by whole-bank score.
SELECT
    round(examinees.true_theta * 2) / 2 + 0 AS true_theta, -- To the nearest half of a logit.
    count(*) AS examinees, -- Sittings there.
    avg(theta - examinees.true_theta) AS bias, -- Mean of theta minus true_theta.
    sqrt(avg(pow(theta - examinees.true_theta, 2))) AS rmse, -- Its root mean square.
    avg(se) AS mean_se, -- Mean standard error.
    avg(test_length) AS mean_length -- Scored items a sitting.
FROM examinees WHERE theta IS NOT NULL GROUP BY 1 ORDER BY 1;
