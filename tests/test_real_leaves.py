"""Floors on real leaves, from folders that may be used for choosing settings."""

import shutil

import pytest

from leafcheck import Scanner, calibrate


def recall(scanner, data, crop):
    folders = [
        folder
        for folder in (data / "leaves" / crop / "train").iterdir()
        if folder.name != "healthy"
    ]
    verdicts = [
        result.verdict
        for result in scanner.scan_all(
            *(path for folder in folders for path in sorted(folder.iterdir())[:40])
        )
    ]
    return verdicts.count("diseased") / len(verdicts)


@pytest.mark.parametrize("crop", ["coffee", "cherry", "apple", "blackgram", "bean"])
def test_a_tenth_of_diseased_leaves_cannot_blind_calibration(data, tmp_path, crop):
    for path in sorted((data / "leaves" / crop / "calibrate/healthy").iterdir())[:45]:
        shutil.copy(path, tmp_path)
    diseased = sorted(
        path for path in data.glob(f"leaves/{crop}/train/*/*") if path.parent.name != "healthy"
    )
    for path in diseased[:: len(diseased) // 5][:5]:
        shutil.copy(path, tmp_path / f"sick_{path.name}")
    made = calibrate(tmp_path)
    assert sum("sick_" in one.name for one in made.set_aside) >= 3
    assert not any(one.copy for one in made.set_aside if crop == "coffee")
    assert recall(Scanner(), data, crop) > 0.85


def test_another_crops_profile_does_not_hide_disease(scanner, data):
    calibrate(data / "leaves/bean/calibrate/healthy", false_alarms=0.02)
    for crop in ("cherry", "coffee"):
        assert recall(Scanner(), data, crop) >= recall(scanner, data, crop) - 0.05
