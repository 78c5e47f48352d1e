-- The tables that only a run has.


CREATE TABLE items ( -- A row an item.
    item_id INTEGER NOT NULL, -- Bank items come first, then the field-test pool.
    name VARCHAR NOT NULL, -- The item's name.
    role VARCHAR NOT NULL, -- operational or field_test, at entry.
    strand VARCHAR, -- The content area.
    true_b DOUBLE, -- True difficulty, in logits: b, or the mean of the steps. NULL for a statement.
    flaw VARCHAR, -- What was planted in the item: miskeyed, flat, guessable or dif; NULL if it is sound.
    model VARCHAR NOT NULL -- The true model: rasch, 2pl, 3pl, pcm, gpcm, grm or ggum.
);

CREATE TABLE item_attributes ( -- A row an item. Each of its attributes, and of its set's, adds a column.
    item_id INTEGER NOT NULL, -- See items.
    set_name VARCHAR -- The set that it comes in; NULL if it stands alone.
);

CREATE TABLE group_tests ( -- A row a group, if the groups do not all have the same items and start.
    group_name VARCHAR NOT NULL, -- The population group.
    test_id INTEGER NOT NULL -- See tests.
);

CREATE TABLE ineligible_items ( -- A row for each item that a test's groups may not get.
    test_id INTEGER NOT NULL, -- See tests.
    item_id INTEGER NOT NULL -- See items.
);

CREATE TABLE replayed_people ( -- In a replay, a row for each person of the file.
    person_id INTEGER NOT NULL, -- See examinees.
    person VARCHAR NOT NULL, -- Their id in the file, or else the number of their row.
    missing INTEGER NOT NULL -- The bank's items to which they have no answer.
);

CREATE TABLE true_parameters ( -- The values that generated the responses, a row a parameter.
    item_id INTEGER NOT NULL, -- See items.
    parameter VARCHAR NOT NULL, -- As in estimates.
    true_value DOUBLE NOT NULL -- The generating value.
);

CREATE TABLE forms ( -- Under an anchor design, a row for each statement on each group's form.
    group_name VARCHAR NOT NULL, -- The population group.
    item_id INTEGER NOT NULL -- See items.
);

CREATE TABLE examinees ( -- A row a finished sitting.
    examinee_id INTEGER NOT NULL, -- The sitting, numbered in order of arrival.
    person_id INTEGER NOT NULL, -- The person who sat.
    attempt SMALLINT NOT NULL, -- 1 for a person's first sitting.
    group_name VARCHAR NOT NULL, -- The population group.
    arrived_at TIMESTAMP NOT NULL, -- When they joined the queue.
    started_at TIMESTAMP NOT NULL, -- When they were seated.
    finished_at TIMESTAMP NOT NULL, -- When they gave their last response.
    true_theta DOUBLE, -- True ability, in logits. In a replay, the whole-bank score.
    theta DOUBLE, -- Final ability estimate, from the scored items.
    se DOUBLE, -- Its standard error.
    test_length SMALLINT NOT NULL, -- Scored items given.
    passed BOOLEAN, -- Whether theta is at or above the cut score after min_items or more; NULL without a cut score.
    link_theta DOUBLE, -- The centre of the scored test's likelihood, for the full correction; theta if that is precise.
    link_se DOUBLE, -- Its SD.
    true_trait DOUBLE, -- True standing on what the statements measure, if there are any.
    rescored_theta DOUBLE -- If new items join the bank: theta from the same responses and true difficulties.
);

-- Naming the compression spares DuckDB a trial of every kind on each batch.
CREATE TABLE responses ( -- A row a response, scored or not.
    examinee_id INTEGER NOT NULL USING COMPRESSION rle, -- See examinees.
    item_id INTEGER NOT NULL USING COMPRESSION bitpacking, -- See items.
    position SMALLINT NOT NULL USING COMPRESSION bitpacking, -- Place in the sitting, from 1, counting all items.
    is_field_test BOOLEAN NOT NULL USING COMPRESSION bitpacking, -- True if the item was seeded, and so not scored.
    score TINYINT USING COMPRESSION bitpacking, -- 1 for right and 0 for wrong, or the category from 0. NULL if not reached.
    seconds DOUBLE USING COMPRESSION alp, -- Response time.
    is_valid BOOLEAN NOT NULL USING COMPRESSION rle, -- Whether the response counts as a valid case.
    invalid_reason VARCHAR -- Why it does not: not reached, repeater, out of time, disengaged, rapid or other group.
);

CREATE TABLE trait_estimates ( -- A row for each examinee in each GGUM calibration.
    calibration_id INTEGER NOT NULL, -- See calibrations.
    examinee_id INTEGER NOT NULL, -- See examinees, which has the true value.
    estimate DOUBLE, -- The posterior mean of their trait.
    se DOUBLE -- Its posterior SD.
);

CREATE TABLE position_bias ( -- How much harder sound field-test items were at each slot than their true difficulty.
    position SMALLINT NOT NULL, -- Place in the sitting, from 1, counting all items.
    valid_cases BIGINT NOT NULL, -- Valid responses there.
    bias DOUBLE NOT NULL, -- In logits, given the abilities that the scored test found.
    se DOUBLE NOT NULL -- Its standard error.
);

CREATE TABLE events ( -- What happened to the programme or to an item.
    occurred_at TIMESTAMP NOT NULL, -- When.
    event VARCHAR NOT NULL, -- opened, calibrated or closed; for an item written, seeded, survived, rejected, withdrawn, promoted, retired or drifted.
    item_id INTEGER, -- The item; NULL for the programme.
    calibration_id INTEGER -- The calibration, if there was one.
);
