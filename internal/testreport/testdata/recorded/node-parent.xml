<?xml version="1.0" encoding="utf-8"?>
<testsuites>
	<testsuite name="parent" time="0.023512" disabled="0" errors="0" tests="1" failures="0" skipped="0" hostname="host">
		<testcase name="child" time="0.021527" classname="test"/>
	</testsuite>
	<!-- tests 2 -->
	<!-- suites 0 -->
	<!-- pass 1 -->
	<!-- fail 1 -->
	<!-- cancelled 0 -->
	<!-- skipped 0 -->
	<!-- todo 0 -->
	<!-- duration_ms 542.193956 -->
</testsuites>
