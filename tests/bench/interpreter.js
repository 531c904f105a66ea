// SPDX-License-Identifier: MIT
// Work for interpreter.c. It avoids Math.random, Date and Array.sort, whose pivots are random, so
// that every run makes the same calls.

function fibonacci(n) {
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

function tree(depth) {
	return depth ? { left: tree(depth - 1), right: tree(depth - 1) } : {};
}

function countNodes(node) {
	return node.left ? 1 + countNodes(node.left) + countNodes(node.right) : 1;
}

function countPrimes(limit) {
	var composite = [], count = 0, i, j;

	for (i = 0; i < limit; i++)
		composite.push(false);
	for (i = 2; i < limit; i++) {
		if (composite[i])
			continue;
		count++;
		for (j = i * i; j < limit; j += i)
			composite[j] = true;
	}
	return count;
}

function countWords(length) {
	var words = [], counts = {}, i;

	for (i = 0; i < length; i++)
		words.push("Word" + (i * 7919 % 61).toString(16));
	words.join(" ").toLowerCase().replace(/o(r)/g, "$1").split(" ").forEach(function (word) {
		counts[word] = (counts[word] || 0) + 1;
	});
	return Object.keys(JSON.parse(JSON.stringify(counts))).length;
}

function work() {
	return [fibonacci(16), countNodes(tree(8)), countPrimes(3000), countWords(300)].join();
}

// Each error leaves several of the interpreter's C functions by longjmp.
function workAndThrow() {
	var failures = [
		function () { JSON.parse('{"a": [[1, 2, }'); },
		function () { null.field; },
		function () { eval("1 + (2 *"); },
		function () { [1].forEach(function () { throw new Error("thrown"); }); },
	];
	var caught = 0;

	for (var i = 0; i < 40; i++) {
		try {
			failures[i % failures.length]();
		} catch (error) {
			caught++;
		}
	}
	return work() + "," + caught;
}
