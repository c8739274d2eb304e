/* Numbers in short form, for people. */
#pragma once

/* Returned by value, so that printf("%s", format_count(n).text) needs no buffer. */
struct formatted {
	char text[32];
};

struct formatted format_count(double count); /* 950, 12.3k, 4.56M */
struct formatted format_bytes(double bytes); /* 512B, 4.00MiB */
struct formatted format_duration(double ns); /* 850ns, 1.25ms, 3h07m */
