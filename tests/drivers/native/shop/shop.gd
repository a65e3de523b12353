# Sell has a fault, and nothing listens to Help.
extends Control

var gold = 9
var seconds = 0.0
var luck
var basket


func _ready():
	randomize()
	luck = randi()


func _process(delta):
	seconds += delta


func _buy():
	gold -= 1
	get_tree().root.get_child(0).get_node("Gold").text = "Gold: %d" % gold


func _sell():
	$Gold.text = "Sold"
	basket.pop_back()


func runtally_state():
	return {"luck": luck, "ms": round(seconds * 1000), "letters": $Password.text.length()}
