import re

import pytest
from PIL import Image

from massnb.demo import load_tumours, main, report


def test_the_main_job_finds_the_rare_class_and_says_where_its_figure_is(tmp_path, capsys):
    main(["--figure", str(tmp_path / "figure.png")])
    printed = capsys.readouterr().out
    assert [float(auc) > 0.8 for auc in re.findall(r"ROC AUC ([\d.]+)", printed)] == [True, True]
    found, alarms = map(int, re.search(r"(\d+) of its (\d+) alarms", printed).groups())
    assert found / alarms > 0.25  # one row in 19 is malignant
    assert len(re.findall(r"p = .*\n    [a-z ]+ is [\d.,]+ \(", printed)) == 3
    with Image.open(printed.split("Saved the figure to ")[1].strip()) as figure:
        assert figure.format == "PNG"


def test_the_report_reads_low_scores_as_anomalous():
    tumours = load_tumours()
    text = report("Oracle", -1.0 * tumours.malignant, tumours)
    assert "ROC AUC 1.000" in text and "20 of the 20" in text and "benign" not in text


@pytest.mark.parametrize("name", ["no-such-folder/figure.png", "figure.docx"])
def test_a_figure_that_cannot_be_saved_gets_a_remedy(name, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["--figure", str(tmp_path / name)])
    assert "Name another file with --figure" in capsys.readouterr().err
