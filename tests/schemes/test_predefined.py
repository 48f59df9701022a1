from support import FOLDS, run, splits, table


def test_the_column_names_the_folds():
    frame = table().assign(fold=lambda f: f.kind)
    made = splits(frame, FOLDS)
    assert [(set(training.fold), set(held.fold), len(held)) for training, held in made] == [
        ({"b", "c"}, {"a"}, 16),
        ({"a", "c"}, {"b"}, 16),
        ({"a", "b"}, {"c"}, 16),
    ]


def test_the_column_is_not_a_default_feature():
    result = run(table()[["x", "y", "fold"]], features=None)
    assert [row.term for row in result.estimates] == ["Intercept", "x"]
