import msgspec
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from rsretrieval_gui.core.query import Method, Query, Scope
from rsretrieval_gui.core.shapes import Box, Patch, Tile
from rsretrieval_gui.core.work import Offset, TrainingPatch, Work, find_offset

scenes, names = st.sampled_from(["here", "gone"]), st.sampled_from("abc")
tiles = st.builds(Tile, scenes, st.builds(Box, st.integers(0, 2), st.just(0), *[st.just(9)] * 2))
patches = tiles.map(lambda tile: tile.patch)
training = st.lists(st.builds(TrainingPatch, patches, names))


def few(strategy):
    return st.lists(strategy, max_size=2).map(tuple)


queries = st.builds(
    Query,
    patches=few(patches),
    relevant=few(tiles),
    wrong=few(tiles),
    scope=st.builds(Scope, scenes=few(scenes), area=st.none() | patches),
    method=st.builds(Method, class_name=names),
)
works = st.builds(
    Work.with_patches,
    st.builds(
        Work,
        query=queries,
        searches=st.dictionaries(names, queries),
        notes=st.dictionaries(tiles.map(lambda tile: tile.id), st.just("note")),
        offsets=few(st.builds(Offset, scenes, scenes)),
    ),
    training,
)


@given(st.lists(st.tuples(st.sampled_from(["relevant", "wrong", None]), few(tiles))))
def test_a_tile_has_the_last_mark_that_it_was_given(edits):
    query, expected = Query(), {}
    for mark, chosen in edits:
        query = query.marked(mark, *chosen)
        expected |= dict.fromkeys(chosen, mark)
    assert {tile: query.mark_of(tile) for tile in expected} == expected
    assert len(query.relevant + query.wrong) == sum(map(bool, expected.values()))


@given(works)
def test_work_survives_json(work):
    assert msgspec.json.decode(msgspec.json.encode(work), type=Work) == work


@given(works)
def test_adding_the_same_patches_again_changes_nothing(work):
    assert work.with_patches(work.patches) == work
    assert set(work.classes) == {patch.class_name for patch in work.patches}


@given(works)
def test_a_removed_scene_is_left_only_as_a_limit_and_takes_nothing_else(work):
    before, after = map(msgspec.json.encode, (work, left := work.without_scene("gone")))
    for name, query in work.searches.items():
        scope = left.searches[name].scope
        assert (bool(scope.scenes), scope.area) == (bool(query.scope.scenes), query.scope.area)
    unlimited = left.with_queries(lambda query: replace(query, scope=Scope(), lost_example=None))
    assert b"gone" not in msgspec.json.encode(unlimited)
    lost_offsets = msgspec.json.encode([o for o in work.offsets if o not in left.offsets])
    assert after.count(b'"here') == before.count(b'"here') - lost_offsets.count(b'"here')


@given(works)
def test_a_renamed_class_keeps_its_patches_and_its_searches(work):
    renamed = work.with_class_renamed("a", "b")
    assert b'"class_name":"a"' not in msgspec.json.encode(renamed)
    assert [p.patch for p in renamed.patches] == [p.patch for p in work.patches]
    assert sorted(renamed.classes) == sorted({p.class_name for p in renamed.patches})
    assert renamed.without_class("b").patches == tuple(
        patch for patch in work.patches if patch.class_name == "c"
    )


def test_marks_are_saved_with_the_open_search_and_a_new_example_leaves_it():
    tile, other = Tile("scene", Box(0, 0, 9, 9)), Tile("scene", Box(9, 9, 9, 9))
    query = Query(patches=(tile.patch,))
    opened = Work(query=query, searches={"docks": query}, open_search="docks")
    marked = opened.with_query(query.marked("wrong", other))
    assert marked.searches["docks"].wrong == (other,)
    assert opened.with_search("docks", marked.query) == marked
    assert opened.with_search("other", marked.query).query == query
    left = marked.with_query(Query(patches=(other.patch,)))
    assert (left.open_search, left.searches) == (None, marked.searches)


def test_a_changed_scope_or_method_stays_out_of_the_saved_search():
    tile = Tile("scene", Box(0, 0, 9, 9))
    query = Query(patches=(tile.patch,))
    changed = Query(patches=query.patches, scope=Scope(scenes=("a",)), method=Method(metric="l1"))
    work = Work(query=query, searches={"docks": query}, open_search="docks").with_query(changed)
    work = work.with_query(changed.marked("wrong", tile))
    assert work.searches == {"docks": query.marked("wrong", tile)}
    assert work.query == changed.marked("wrong", tile)


def test_a_patch_is_replaced_or_removed_in_its_place():
    one, two, new = (TrainingPatch(Patch.from_box("s", (n, 0, 9, 9)), "a") for n in range(3))
    work = Work().with_patches([one, two])
    assert work.with_patch_replaced(0, new).patches == (new, two)
    assert work.with_patch_replaced(0).patches == (two,)


def test_two_scenes_have_one_offset_whichever_comes_first():
    work = Work().with_offset(Offset("a", "b", 1, 2)).with_offset(Offset("b", "a", 3, 4))
    assert len(work.offsets) == 1
    assert find_offset(work.offsets, "a", "b") == Offset("a", "b", -3, -4)
    assert find_offset(work.offsets, "a", "c") is None


def test_a_note_follows_a_hit_that_has_shifted_by_a_step():
    first, shifted, beside = (Tile("s", Box(col, 0, 192, 192)) for col in (0, 96, 192))
    work = Work().with_note(first, "cranes")
    assert [work.note_on(tile) for tile in (first, shifted, beside)] == ["cranes", "cranes", ""]
    assert work.note_on(Tile("s2", first.box)) == ""
    assert work.with_note(shifted, "two cranes").notes == {shifted.id: "two cranes"}
    assert not work.with_note(shifted, "").notes
