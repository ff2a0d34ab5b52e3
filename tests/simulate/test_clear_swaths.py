from pyhdf.SD import SD

from aodgrid.simulate.swaths import write_swaths


def test_a_clear_swath_keeps_nearly_all_its_pixels(tmp_path):
    def share(clear):
        (path,) = write_swaths(tmp_path, region=(40, 18, 52, 28), times=["2020-03-01"], clear=clear)
        file = SD(str(path))
        stored = file.select("AOD_550_Dark_Target_Deep_Blue_Combined")[:]
        file.end()
        return (stored != -9999).mean()

    assert share(False) < 0.9 < share(True)
