from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from resample_pipeline.data.reading.files import ReadOptions
from resample_pipeline.data.reading.table import Table
from resample_pipeline.errors import ResampleError

GAP = np.nan


def table(cells, **options):
    return Table.from_frame(pd.DataFrame({"x": cells}), ReadOptions(**options))


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        ([" 1.5", "+2", "1e3", ".5"], [1.5, 2, 1000, 0.5]),
        (["1", "", "NA", "None", ".", None], [1, GAP, GAP, GAP, GAP, GAP]),
        (["1,5", "2,250", "NA"], [1.5, 2.25, GAP]),
        (["1,234.5", "2,000"], [1234.5, 2000]),
        (["1.234,5", "2.000"], [1234.5, 2000]),
        (["1.234.567", "2.000"], [1234567, 2000]),
        (["1.234", "2.000"], [1.234, 2]),
        (["1 234,5", "1'000", "1\u202f000"], [1234.5, 1000, 1000]),
        (["12,34,567", "5"], [1234567, 5]),
        (["$1,200.50", "-$3", "($4.00)", "−5"], [1200.5, -3, -4, -5]),
        (["12,5 %", "50%"], [0.125, 0.5]),
        ([1.125, "2,5", Decimal("3.125"), None], [1.125, 2.5, 3.125, GAP]),
        (pd.array([1, None], "Int8"), [1, GAP]),
        ([None, None], [GAP, GAP]),
    ],
)
def test_numbers(cells, numbers):
    np.testing.assert_array_equal(table(cells).values("x"), np.array(numbers, float), strict=True)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "12..5"], r'"x" of the data frame has "12\.\.5" in data row 3.*data\.categorical'),
        (["1", "2", "?", "?", "?"], r'"\?" in data row 3.*data\.read\.gaps'),
        (["1.5", "2,5", "3.5"], '"2,5" in data row 2'),
        (["1.5", "2,5"], "among numbers"),
        (["1", "2", "٣"], '"٣" in data row 3'),
        (["5%", "6%", "7"], '"7" in data row 3'),
        (["$5", "€6", "7", "8"], r'"\$5" in data row 1'),
        (["$5", "€6"], r'"\$5" in data row 1'),
        ([1, 2, True], '"True" in data row 3'),
        (["1", "-Inf"], '"-Inf" in data row 2, which is infinite'),
        ([1, np.inf], '"inf" in data row 2, which is infinite'),
        (["12", "1,234"], r'"1,234" in data row 2.*data\.read\.decimal'),
    ],
)
def test_doubtful_numbers_are_refused_and_never_text(cells, message):
    assert not table(cells).is_text("x")
    with pytest.raises(ResampleError, match=message):
        table(cells).values("x")


@pytest.mark.parametrize("cells", [["1", "?", "-99"], [1.0, GAP, -99.0], [1, -99, -99]])
def test_the_users_own_gaps(cells):
    np.testing.assert_array_equal(table(cells, gaps=["?", -99]).values("x"), [1, GAP, GAP])


@pytest.mark.parametrize(
    ("cells", "categories", "codes"),
    [
        (["Some", " None", "NA", ""], ["None", "Some"], [1, 0, -1, -1]),
        (["None", "None"], ["None"], [0, 0]),
        (["A12", "17B", "204"], ["17B", "204", "A12"], [2, 0, 1]),
        (["é", "e\u0301"], ["é"], [0, 0]),
        ([True, False], ["False", "True"], [1, 0]),
        ([True, None], ["True"], [0, -1]),
        (["TRUE", "false", "True"], ["False", "True"], [1, 0, 1]),
        (pd.Categorical([10, 2, None], categories=[10, 5, 2]), ["10", "2"], [0, 1, -1]),
        (
            pd.Categorical(["NA", "None", None, "a "], ["None", "unused", "a ", "NA"]),
            ["None", "a", "NA"],
            [2, 0, -1, 1],
        ),
        (pd.Categorical(["b", "a b", "a  b"], ["b", "a  b", "a b"]), ["b", "a b"], [0, 1, 1]),
        (["a b", "a\xa0b", " a \t b", "a\nb", "a b\u200b", "\u3000", "ab"], ["a b", "ab"], [0, 0, 0, 0, 0, -1, 1]),
    ],
)
def test_text_gives_levels(cells, categories, codes):
    levels = table(cells).values("x")
    assert table(cells).is_text("x")
    assert (list(levels.categories), list(levels.codes)) == (categories, codes)


@pytest.mark.parametrize(
    ("cells", "categories", "codes"),
    [
        ([10.0, 2.0, GAP, 0.5], ["0.5", "2", "10"], [2, 1, -1, 0]),
        (["10", "2.0", "2", "NA"], ["2", "10"], [1, 0, 0, -1]),
        (["EU", "NA", "", "#REF!"], ["EU", "NA"], [0, 1, -1, -1]),
        (["1", "2", "3+", "NA"], ["1", "2", "3+"], [0, 1, 2, -1]),
        (["007", "7"], ["007", "7"], [0, 1]),
        (["1.1", "1.10"], ["1.1", "1.10"], [0, 1]),
        ([2**60 + 1, 2**60], [str(2**60), str(2**60 + 1)], [1, 0]),
        (pd.array([2**60 + 1, 2**60, None], "Int64"), [str(2**60), str(2**60 + 1)], [1, 0, -1]),
        ([str(2**60 + 1), str(2**60)], [str(2**60), str(2**60 + 1)], [1, 0]),
        ([f"{2**60 + 1}.0", f"+{2**60}"], [str(2**60), str(2**60 + 1)], [1, 0]),
        ([f"{2**60 + 1:,}", f"{2**60:,}"], [f"{2**60:,}", f"{2**60 + 1:,}"], [1, 0]),
        ([2**70 + 1, 2**70, None], [str(2**70), str(2**70 + 1)], [1, 0, -1]),
        (pd.Categorical([2**60 + 1, 2**60, None]), [str(2**60), str(2**60 + 1)], [1, 0, -1]),
        (["1e999", "2e999"], ["1e999", "2e999"], [0, 1]),
        (np.array([0.1, np.inf], np.float32), ["0.1", "inf"], [0, 1]),
    ],
)
def test_levels_on_request(cells, categories, codes):
    levels = table(cells).levels("x")
    assert (list(levels.categories), list(levels.codes)) == (categories, codes)


def test_long_ids_stay_apart_beside_a_mark_for_missing_values():
    assert list(table([2**60 + 1, 2**60, -99], gaps=[-99]).levels("x").codes) == [1, 0, -1]


FLAGS = ["{} b", "{}*", "<{}", ">= {}", "{} (p)", "{}[x]", "{} E", "{}.5e", "{} bep", "~{}", "{}†", "{},5 p", "{} kg"]


@pytest.mark.parametrize("flag", FLAGS)
@pytest.mark.parametrize(("distinct", "plain"), [(60, 55), (60, 30), (60, 2), (60, 0), (5, 2)])
def test_flagged_numbers_are_refused_however_many(flag, distinct, plain):
    cells = [str(10 + row % distinct) if row < plain else flag.format(10 + row % distinct) for row in range(60)]
    assert not table(cells).is_text("x")
    with pytest.raises(ResampleError, match=rf'column "x" .* data row {plain + 1}, .* with a flag'):
        table(cells).values("x")


@pytest.mark.parametrize("flag", ["{} b", "{}e"])
def test_flagged_numbers_are_refused_beside_other_words(flag):
    assert not table(["1", ":", ": c", "n.d.", *map(flag.format, range(30))]).is_text("x")


@pytest.mark.parametrize(
    "codes",
    [
        [f"{number}{letter}" for number in range(30) for letter in "AB"],
        [f"{number}{letter}" for number in range(30) for letter in "ab"],
        [f"A{number}" for number in range(30)],
        [f"{1000 + number} AB" for number in range(30)],
        ["1", "2", "3A", "3B", "4A"],
        ["1a", "1b", "2a", "2b", "3"],
        ["<=50K", ">50K"],
        ["$25K", "$50K", "$100K"],
        ["<50", ">=50"],
        ["0", "1-2", "3-5", ">5"],
        ["36 months", "60 months"],
        ["1st", "2nd", "3rd"],
    ],
)
def test_codes_are_levels(codes):
    assert set(table(codes * 5).values("x").categories) == set(codes)


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_any_grouping_and_mark_gives_the_same_numbers(cents, marks):
    written = [f"{amount / 100:,.2f}".translate(str.maketrans(",.", marks)) for amount in cents]
    assert list(table(written).values("x")) == [amount / 100 for amount in cents]


@pytest.mark.parametrize("form", ["${}.5M", "€{}K", "£{}bn", "-$1,{}00k"])
def test_sums_of_money_with_a_scale_are_no_levels(form):
    with pytest.raises(ResampleError, match="a number with a flag or a unit"):
        table([form.format(number) for number in range(30)] * 2).values("x")
