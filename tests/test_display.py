from cropcap.widgets import display


def test_a_tables_text_stays_text_and_a_missing_cell_is_blank(monkeypatch):
    shown = []
    monkeypatch.setattr(display, "display", lambda data, raw: shown.append(data["text/html"]))
    display.show_rows([{"<i>": "a <b>cat</b> & dog"}, {"IoU": "0.5 (-0.1 to 0.7)"}])
    assert "&lt;i&gt;" in shown[0] and "a &lt;b&gt;cat&lt;/b&gt; &amp; dog" in shown[0]
    assert shown[0].count("></td>") == 3 and "<small>(-0.1&nbsp;to&nbsp;0.7)</small>" in shown[0]
