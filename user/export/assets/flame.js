// SPDX-License-Identifier: MIT
// Zoom and search for the flame graph. Names are only ever read and written as text.
"use strict";
(() => {
	const LETTER_WIDTH = 7.25, LABEL_MARGIN = 7; // of flame.css's 12px monospace
	const graph = document.querySelector(".flame");
	const [reset, search, status] = ["button", "input", "output"].map(tag => graph.querySelector(tag));
	const hint = status.textContent;
	const frames = Array.from(graph.querySelectorAll(".frame"), element => ({
		element,
		label: element.querySelector("text"),
		name: element.querySelector("text").textContent,
		at: Number(element.dataset.at),
		ns: Number(element.dataset.ns),
		y: Number(element.getAttribute("y")),
	}));
	const byStart = [...frames].sort((a, b) => a.at - b.at);
	const whole = frames[0];
	let focus = whole;
	let message = hint;

	function shorten(name, width) {
		const room = Math.floor((width - LABEL_MARGIN) / LETTER_WIDTH);

		if (name.length <= room)
			return name;
		return room < 3 ? "" : `${name.slice(0, room - 1)}\u2026`;
	}

	function zoom(target) {
		const width = graph.getBoundingClientRect().width;

		focus = target;
		reset.hidden = focus === whole;
		for (const { element, label, name, at, ns, y } of frames) {
			const from = Math.max(at, focus.at);
			const share = (Math.min(at + ns, focus.at + focus.ns) - from) / focus.ns;

			element.classList.toggle("outside", share <= 0);
			if (share <= 0)
				continue;
			element.classList.toggle("above", y < focus.y);
			label.textContent = shorten(name, share * width);
			element.setAttribute("x", `${100 * (from - focus.at) / focus.ns}%`);
			element.setAttribute("width", `${100 * share}%`);
		}
	}

	// A match inside another match adds no time.
	function find() {
		const text = search.value.trim().toLowerCase();
		let count = 0, covered = 0, end = 0;

		for (const { element, name, at, ns } of byStart) {
			if (!element.classList.toggle("found", text !== "" && name.toLowerCase().includes(text)))
				continue;
			count++;
			covered += Math.max(0, at + ns - Math.max(at, end));
			end = Math.max(end, at + ns);
		}
		message = text === "" ? hint :
			`${count} found, ${(100 * covered / whole.ns).toFixed(1)}% of the time`;
		status.textContent = message;
	}

	if (!whole)
		return;
	for (const frame of frames) {
		frame.element.onclick = () => zoom(frame);
		frame.element.onmouseenter = () => {
			status.textContent = frame.element.querySelector("title").textContent;
		};
		frame.element.onmouseleave = () => { status.textContent = message; };
	}
	reset.onclick = () => zoom(whole);
	search.oninput = find;
	addEventListener("keydown", event => event.key === "Escape" && zoom(whole));
	addEventListener("resize", () => zoom(focus));
	addEventListener("load", () => zoom(focus));
})();
