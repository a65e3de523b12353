from fakes.cli import runtally


def test_a_note_from_the_tape_to_the_punch_list_and_done(journal):
    def tape(*words):
        return runtally("tape", *words, "--json", journal=journal).json

    def listed(status):
        return [(item["id"], item["source"]) for item in tape("list", "--status", status)["items"]]

    note = tape("The door sticks")["item"]["id"]
    assert tape("the  door sticks")["item"]["id"] == note
    wordy = tape("The map is dark; also it is slow")
    assert len(wordy["hints"]) == 1
    punch = tape("promote", note[:5])["item"]["id"]
    tape("drop", wordy["item"]["id"])
    assert (listed("open"), listed("dropped")) == ([(punch, note)], [(wordy["item"]["id"], None)])
    tape("done", punch)
    assert listed("done") == [(note, None), (punch, note)]
    assert tape("list", "open")["error"]["code"] == "usage"
    assert tape("done", "zz")["error"]["code"] == "bad_input"


def test_a_note_cannot_drive_the_terminal(journal):
    runtally("tape", "\x1b[2J[red]gone[/red]", journal=journal)
    assert r"\x1b[2J[red]gone[/red]" in runtally("tape", "list", journal=journal).stdout
