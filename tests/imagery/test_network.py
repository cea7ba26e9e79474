"""A URL opens; a local file reaches no host. The only host here is the test's own server."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from msgspec.structs import replace

from rsretrieval_gui.core.errors import RetrievalError
from rsretrieval_gui.imagery import Reader, check_source, describe

VRT = """<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Byte" band="1">
{}</VRTRasterBand></VRTDataset>"""
SOURCE = "<SimpleSource><SourceFilename>{}</SourceFilename></SimpleSource>"
WMS = """<GDAL_WMS><Service name="TMS"><ServerUrl>{}/${{z}}/${{x}}/${{y}}.png</ServerUrl></Service>
<DataWindow><UpperLeftX>0</UpperLeftX><UpperLeftY>48</UpperLeftY><LowerRightX>64</LowerRightX>
<LowerRightY>0</LowerRightY><TileLevel>0</TileLevel><SizeX>64</SizeX><SizeY>48</SizeY></DataWindow>
<BandsCount>3</BandsCount></GDAL_WMS>"""
REMOTE = ["{}/a.tif", "/vsicurl/{}/a.tif", "/vsicurl_streaming/{}/a.tif", 'NETCDF:"{}/a.nc":v']


def test_a_cog_opens_by_url_from_any_thread(save, photo, server):
    local = describe(save("a.tif", photo, driver="COG"))
    scene = describe(f"{server.url}/a.tif")
    assert (scene.name, scene.georef, check_source(scene)) == ("a", local.georef, "ok")
    with Reader(scene) as reader, ThreadPoolExecutor(1) as pool:
        assert (pool.submit(reader.read, scene.box).result().rgb == photo).all()
    assert server.log.exists()
    with pytest.raises(RetrievalError, match=r"absent\.tif.*404"):
        describe(f"{server.url}/absent.tif")


@pytest.mark.parametrize("remote", REMOTE)
@pytest.mark.parametrize("form", [SOURCE, "<SimpleSource SourceFilename='{}'/>"])
def test_a_vrt_of_a_url_is_refused(tmp_path, server, remote, form):
    (tmp_path / "inner.vrt").write_text(VRT.format(form.format(remote.format(server.url))))
    (tmp_path / "outer.vrt").write_text(VRT.format(SOURCE.format(tmp_path / "inner.vrt")))
    with pytest.raises(RetrievalError, match="not a file on this machine"):
        describe(tmp_path / "outer.vrt")
    assert not server.log.exists()


@pytest.mark.parametrize("name", ["service.xml", "service.tif"])
def test_a_web_service_file_is_refused(tmp_path, server, name):
    (tmp_path / name).write_text(WMS.format(server.url))
    (tmp_path / "a.vrt").write_text(VRT.format(SOURCE.format(tmp_path / name)))
    for path in (name, "a.vrt"):
        with pytest.raises(RetrievalError, match=name):
            describe(tmp_path / path)
    assert not server.log.exists()


@pytest.mark.parametrize("remote", [*REMOTE, "service"])
@pytest.mark.parametrize("sidecar", ["ovr", "aux.xml"])
def test_a_sidecar_reaches_no_host(save, photo, tmp_path, server, monkeypatch, remote, sidecar):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    path = save("b.tif", photo[:1])
    (tmp_path / "service").write_text(WMS.format(server.url))
    name = tmp_path / remote if remote == "service" else remote.format(server.url)
    texts = {
        "ovr": VRT.format(SOURCE.format(name)).replace("128", "64").replace("96", "48"),
        "aux.xml": f"""<PAMDataset><Metadata domain="OVERVIEWS">
            <MDI key="OVERVIEW_FILE">{name}</MDI></Metadata></PAMDataset>""",
    }
    (tmp_path / f"b.tif.{sidecar}").write_text(texts[sidecar])
    with suppress(RetrievalError), Reader(scene := describe(path)) as reader:
        reader.sketch(scene.box, (24, 32))
    assert not server.log.exists()


def test_a_manifest_cannot_hold_a_connection_string(save, photo, server):
    scene = describe(save("a.tif", photo))
    url = f"/vsicurl/{server.url}/a.tif"
    for text in (url, VRT.format(SOURCE.format(url))):
        for forged in (replace(scene, path=text), replace(scene, layers=(text,))):
            with Reader(forged) as reader, pytest.raises(RetrievalError, match="no such file"):
                reader.read(scene.box)
    assert not server.log.exists()


def test_a_vrt_runs_no_python(tmp_path, monkeypatch):
    monkeypatch.setenv("GDAL_VRT_ENABLE_PYTHON", "YES")
    band = f"""<PixelFunctionType>f</PixelFunctionType>
<PixelFunctionLanguage>Python</PixelFunctionLanguage>
<PixelFunctionCode>def f(*args, **kwargs): open(r"{tmp_path / "ran"}", "w")</PixelFunctionCode>"""
    derived = VRT.format(band).replace('band="1"', 'band="1" subClass="VRTDerivedRasterBand"')
    (tmp_path / "a.vrt").write_text(derived)
    with pytest.raises(RetrievalError, match=r"a\.vrt"):
        describe(tmp_path / "a.vrt")
    assert not (tmp_path / "ran").exists()
