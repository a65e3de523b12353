# An autoload for Godot 3. It runs the frames that runtally asks for, and says what then shows.
# A question is "NUMBER FRAMES LOOK", and its answer is "NUMBER NODES", with the nodes in JSON.
extends Node

const HOOK = "runtally_state"
const MAX_NODES = 300
const MAX_SCENES = 40
const MAX_CHARS = 2000
const DRAW_EVERY = 6  # Drawing takes most of a frame's time, with no graphics card.
const SLOW_DRAW_MS = 200  # Then only the frames that are looked at are drawn.
const SIGNALS = ["pressed", "button_down", "button_up", "toggled", "gui_input"]

var _folder = OS.get_environment("TMPDIR")
var _is_stepped = OS.has_environment("RUNTALLY_SEED")
var _number = ""
var _left = 0
var _look = false
var _frame = 0
var _drawing_since = 0
var _is_slow = false
var _root

var _shown = []  # of one look: [node, its rectangle in the window, how high it lies]
var _states = []


func _init():
	VisualServer.connect("frame_pre_draw", self, "_before_drawing")
	VisualServer.connect("frame_post_draw", self, "_after_drawing")
	if _is_stepped:
		seed(("runtally" + OS.get_environment("RUNTALLY_SEED")).hash())


# It leaves the tree at once, since a game may count the root's children, or free them all.
func _notification(what):
	if what == NOTIFICATION_PARENTED:
		_root = get_parent()
		_root.connect("tree_entered", self, "_follow_the_frames")
		_root.remove_child(self)


func _follow_the_frames():
	_root.get_tree().connect("idle_frame", self, "_on_frame")


func _on_frame():
	if _left == 1:
		_answer()
	_left = max(_left - 1, 0)
	while _left == 0 and not _read_question() and _is_stepped:
		OS.delay_msec(1)
	_frame += 1
	var is_due = (_look and _left == 1) if _is_slow else (_look or _frame % DRAW_EVERY == 0)
	VisualServer.set("render_loop_enabled", is_due or not _is_stepped)


# While this file is there, it is not the game that keeps runtally waiting.
func _before_drawing():
	_drawing_since = OS.get_ticks_msec()
	File.new().open(_folder + "/drawing", File.WRITE)


func _after_drawing():
	_is_slow = OS.get_ticks_msec() - _drawing_since > SLOW_DRAW_MS
	Directory.new().remove(_folder + "/drawing")


func _read_question():
	var file = File.new()
	if not file.file_exists(_folder + "/question"):
		return false
	file.open(_folder + "/question", File.READ)
	var words = file.get_as_text().split(" ")
	file.close()
	if words[0] == _number:
		return false
	_number = words[0]
	_left = int(words[1])
	_look = words[2] == "1"
	return true


func _answer():
	var file = File.new()
	var nodes = to_json(_nodes() if _look else [])
	file.open(_folder + "/answer.new", File.WRITE)
	file.store_string(_number + " " + nodes)
	file.close()
	Directory.new().rename(_folder + "/answer.new", _folder + "/answer")


func _nodes():
	_shown = []
	_states = []
	var stretch = _stretch(_root.get_visible_rect().size)
	_walk(_root, stretch, stretch.xform(_root.get_visible_rect()), 0)
	var nodes = []
	var scenes = []
	for entry in _shown:
		if entry[0] is Control:
			nodes += _describe(entry) if nodes.size() < MAX_NODES else []
		elif scenes.size() < MAX_SCENES:
			scenes.append(_node("node", entry[0].name.lstrip("@").split("@")[0], entry[1]))
	return _states + nodes + scenes


# From the game's own pixels to the window's, which may have black bars.
func _stretch(size):
	var scale = OS.window_size / size
	if ProjectSettings.get_setting("display/window/stretch/aspect") != "ignore":
		scale = Vector2.ONE * min(scale.x, scale.y)
	var corner = (OS.window_size - size * scale) / 2
	return Transform2D(Vector2(scale.x, 0), Vector2(0, scale.y), corner)


# `clip` is the part of the window in which the node can show.
func _walk(node, to_window, clip, height):
	if node.has_method(HOOK):
		var state = to_json(node.call(HOOK)).left(MAX_CHARS)
		_states.append({"role": "state", "name": node.name, "value": state})
	if node is CanvasLayer:
		height = node.layer * 2
	elif node is Viewport and node != _root:
		var frame = node.get_parent()
		if frame is ViewportContainer and frame.is_visible_in_tree():
			to_window *= frame.get_global_transform_with_canvas()
			to_window *= Transform2D().scaled(Vector2.ONE * frame.stretch_shrink)
		else:
			clip = Rect2()
	elif node is CanvasItem and node.is_visible_in_tree():
		if node is Popup:
			height += 1
			clip = to_window.xform(node.get_viewport_rect())
		if node.modulate.a == 0:
			clip = Rect2()
		var size = node.rect_size if node is Control else Vector2.ONE
		var whole = (to_window * node.get_global_transform_with_canvas()).xform(Rect2(Vector2(), size))
		var is_a_scene = node.filename != "" and node != node.get_tree().current_scene
		if clip.intersects(whole) and not clip.has_no_area() and (node is Control or is_a_scene):
			_shown.append([node, whole.clip(clip), height])
		if node is Control and node.rect_clip_content:
			clip = whole.clip(clip)
	elif node is Spatial and node.filename != "" and node.is_visible_in_tree():
		var camera = node.get_viewport().get_camera()
		var place = node.global_transform.origin
		if camera and camera.to_local(place).z < -camera.near:
			var point = to_window.xform(camera.unproject_position(place))
			if clip.has_point(point) and node != node.get_tree().current_scene:
				_shown.append([node, Rect2(point, Vector2.ONE), height])
	for child in node.get_children():
		_walk(child, to_window, clip, height)


func _describe(entry):
	var control = entry[0]
	var rect = entry[1]
	if control is BaseButton:
		var is_a_switch = control is CheckBox or control is CheckButton
		var marks = {"disabled": control.disabled, "checked": control.toggle_mode and control.pressed}
		marks["unconnected"] = not _is_connected(control)
		return [_control("checkbox" if is_a_switch else "button", entry, marks)]
	if control is LineEdit:
		var marks = {"disabled": not control.editable, "secret": control.secret}
		return [_control("textbox", entry, marks, "" if control.secret else control.text)]
	if control is TextEdit:
		return [_control("textbox", entry, {"disabled": control.readonly}, control.text)]
	if control is Slider:
		return [_control("slider", entry, {"disabled": not control.editable}, str(control.value))]
	if control is ProgressBar or control is TextureProgress:
		return [_node("progressbar", control.name, rect, "%s of %s" % [control.value, control.max_value])]
	if control is PopupMenu:
		return _items(control, rect)
	if control is Label and control.text.strip_edges() != "":
		return [_node("text", tr(control.text), rect)]
	if control is RichTextLabel and control.get_text().strip_edges() != "":
		return [_node("text", control.get_text(), rect)]
	if control is WindowDialog:
		return [_node("dialog", tr(control.window_title), rect)]
	return []


# A menu does not say where its items are. They are taken to be of one height.
func _items(menu, rect):
	var items = []
	var step = Vector2(0, rect.size.y / max(menu.get_item_count(), 1))
	for n in menu.get_item_count():
		if not menu.is_item_separator(n):
			var place = Rect2(rect.position + step * n, Vector2(rect.size.x, step.y))
			var marks = {"disabled": menu.is_item_disabled(n), "checked": menu.is_item_checked(n)}
			items.append(_node("menuitem", tr(menu.get_item_text(n)), place, "", marks))
	return items


func _control(role, entry, marks, value = ""):
	marks["covered"] = _is_covered(entry)
	marks["focused"] = entry[0].has_focus()
	return _node(role, _name(entry[0]), entry[1], value, marks)


func _node(role, label, rect, value = "", marks = {}):
	var box = [rect.position.x, rect.position.y, rect.size.x, rect.size.y]
	var node = {"role": role, "name": label.strip_edges().left(MAX_CHARS), "box": [], "marks": []}
	node["value"] = value.left(MAX_CHARS)
	for number in box:
		node["box"].append(int(round(number)))
	for mark in marks:
		node["marks"] += [mark] if marks[mark] else []
	return node


func _name(control):
	var names = [control.get("text") if control is BaseButton else control.get("placeholder_text")]
	for child in control.get_children():
		names.append(child.text if child is Label else null)
	for label in names + [control.hint_tooltip]:
		if label is String and label.strip_edges() != "":
			return tr(label)
	return control.get_class() if control.name.begins_with("@") else control.name


func _is_connected(button):
	for event in SIGNALS:
		if not button.get_signal_connection_list(event).empty():
			return true
	return button.toggle_mode or button.get_script() != null or not button.get_class() in [
		"Button", "TextureButton", "LinkButton", "ToolButton"
	]


# A click goes to the top control that does not ignore the mouse.
func _is_covered(entry):
	var control = entry[0]
	var modal = control.get_viewport().get_modal_stack_top()
	if modal and modal != control and not modal.is_a_parent_of(control):
		return true
	var middle = entry[1].position + entry[1].size / 2
	var is_later = false
	for other in _shown:
		var top = other[0]
		is_later = is_later or top == control
		if top is Control and top != control and top.mouse_filter != Control.MOUSE_FILTER_IGNORE:
			var is_above = other[2] > entry[2] or (other[2] == entry[2] and is_later)
			var passes = top.mouse_filter == Control.MOUSE_FILTER_PASS and control.is_a_parent_of(top)
			if is_above and other[1].has_point(middle) and not passes:
				return true
	return false
