(()=>{var r={sword:{price:3}};function e(t){return r[t].price}document.querySelector("button").onclick=()=>{document.title=`It costs ${e("shield")}`};})();
//# sourceMappingURL=game.js.map
