// SPDX-License-Identifier: MIT
// For browser.py: uses a flame graph or a page as a reader would, and returns what is on screen.
(() => {
	const all = (selector, root = document) => [...root.querySelectorAll(selector)];
	const texts = (selector, root) => all(selector, root).map(element => element.textContent);
	const nameOf = frame => texts("title", frame)[0].replace(/( \[\w+\])?: [^:]*$/, "");
	const graph = document.querySelector(".flame");

	// Where an element is drawn, in parts of its container's width.
	function place(element, container) {
		const [box, outer] = [element, container].map(each => each.getBoundingClientRect());

		return { left: (box.left - outer.left) / outer.width, width: box.width / outer.width };
	}

	function frames() {
		const header = graph.querySelector("foreignObject");

		return all(".frame").filter(frame => getComputedStyle(frame).display !== "none").map(frame => ({
			name: nameOf(frame),
			label: texts("text", frame)[0],
			title: texts("title", frame)[0],
			...place(frame.querySelector("rect"), header),
		}));
	}

	// Whatever is on top at the element's middle gets the click.
	function click(element) {
		element.scrollIntoView({ block: "center" });
		const box = element.getBoundingClientRect();

		document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2)
			.dispatchEvent(new MouseEvent("click", { bubbles: true }));
	}

	const root = document.documentElement;
	const view = {
		frames: frames(),
		overflows: root.scrollWidth > innerWidth,
		background: getComputedStyle(root).backgroundColor,
		intruders: all("parsererror, img").length + all("script").length - 1,
		ran: "ran" in window,
		losses: texts(".loss"),
		calls: all(".call").map(call => {
			call.open = true;
			return {
				why: texts(".why", call)[0],
				split: all(".split i", call).map(part =>
					({ title: part.title, ...place(part, part.parentNode) })),
				lanes: all(".lane", call).map(lane =>
					all("i", lane).map(bar => ({ title: bar.title, ...place(bar, lane) }))),
			};
		}),
		functions: all(".function").map(card => ({
			name: card.querySelector("h3").title,
			figures: texts("dd", card),
			bins: all(".histogram i", card).filter(bin => bin.offsetHeight).map(bin => bin.title),
		})),
	};
	const target = all(".frame").find(frame => nameOf(frame) === "handle");

	if (target) {
		const search = graph.querySelector("input");

		click(target.querySelector("rect"));
		view.zoomed = frames();
		click(graph.querySelector("button"));
		view.restored = frames();
		search.value = "L";
		search.dispatchEvent(new Event("input"));
		view.found = all(".found").map(nameOf);
		view.status = texts("output")[0];
	}
	return view;
})();
