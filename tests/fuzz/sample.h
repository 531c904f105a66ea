/* SPDX-License-Identifier: MIT */
#ifndef TC_TESTS_FUZZ_SAMPLE_H
#define TC_TESTS_FUZZ_SAMPLE_H

/*
 * The path of a small trace with every kind of chunk and event, made on first use. In it, thread
 * 11 calls handle(), which calls parse() and read(), and waits for thread 12's flush().
 */
const char *fuzz_sample(void);

#endif /* TC_TESTS_FUZZ_SAMPLE_H */
