from PySide6.QtWidgets import QComboBox


def test_importing_patches_asks_which_column_is_the_class(analyst, tmp_path):
    lon, lat = next(iter(analyst.session.scenes.values())).center_lonlat
    (tmp_path / "a.csv").write_text(f"owner,crop,lon,lat\nAda,rye,{lon},{lat}\n")

    def choose(dialog):
        dialog.findChild(QComboBox).setCurrentText("crop")
        dialog.accept()

    analyst.will_pick(tmp_path / "a.csv")
    analyst.answers.append(choose)
    analyst.menu("File", "Import patches")
    analyst.until(lambda: analyst.session.work.patches)
    assert analyst.session.work.classes == ("rye",)
