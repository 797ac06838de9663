<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="jest tests" tests="11" failures="3" errors="0" time="0.687">
  <testsuite name="undefined" errors="0" failures="3" skipped="2" timestamp="2026-12-31T11:23:10" time="0.459" tests="10">
    <testcase classname=" passes" name=" passes" time="0.002">
    </testcase>
    <testcase classname=" fails" name=" fails" time="0.004">
      <failure>Error: expect(received).toBe(expected) // Object.is equality

Expected: 2
Received: &quot;x is not a function&quot;
    at Object.toBe (/checkout/cart.test.js:3:51)
    at Promise.then.completed (/runners/node_modules/jest-circus/build/utils.js:298:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/runners/node_modules/jest-circus/build/utils.js:231:10)
    at _callCircusTest (/runners/node_modules/jest-circus/build/run.js:316:40)
    at _runTest (/runners/node_modules/jest-circus/build/run.js:252:3)
    at _runTestsForDescribeBlock (/runners/node_modules/jest-circus/build/run.js:126:9)
    at run (/runners/node_modules/jest-circus/build/run.js:71:3)
    at runAndTransformResultsToJestFormat (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapterInit.js:122:21)
    at jestAdapter (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapter.js:79:19)
    at runTestInternal (/runners/node_modules/jest-runner/build/runTest.js:367:16)
    at runTest (/runners/node_modules/jest-runner/build/runTest.js:444:34)</failure>
    </testcase>
    <testcase classname=" missing function" name=" missing function" time="0">
      <failure>TypeError: shop.total is not a function
    at Object.total (/checkout/cart.test.js:4:37)
    at Promise.then.completed (/runners/node_modules/jest-circus/build/utils.js:298:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/runners/node_modules/jest-circus/build/utils.js:231:10)
    at _callCircusTest (/runners/node_modules/jest-circus/build/run.js:316:40)
    at _runTest (/runners/node_modules/jest-circus/build/run.js:252:3)
    at _runTestsForDescribeBlock (/runners/node_modules/jest-circus/build/run.js:126:9)
    at run (/runners/node_modules/jest-circus/build/run.js:71:3)
    at runAndTransformResultsToJestFormat (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapterInit.js:122:21)
    at jestAdapter (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapter.js:79:19)
    at runTestInternal (/runners/node_modules/jest-runner/build/runTest.js:367:16)
    at runTest (/runners/node_modules/jest-runner/build/runTest.js:444:34)</failure>
    </testcase>
    <testcase classname=" missing name" name=" missing name" time="0.001">
      <failure>ReferenceError: total is not defined
    at Object.total (/checkout/cart.test.js:5:28)
    at Promise.then.completed (/runners/node_modules/jest-circus/build/utils.js:298:28)
    at new Promise (&lt;anonymous&gt;)
    at callAsyncCircusFn (/runners/node_modules/jest-circus/build/utils.js:231:10)
    at _callCircusTest (/runners/node_modules/jest-circus/build/run.js:316:40)
    at _runTest (/runners/node_modules/jest-circus/build/run.js:252:3)
    at _runTestsForDescribeBlock (/runners/node_modules/jest-circus/build/run.js:126:9)
    at run (/runners/node_modules/jest-circus/build/run.js:71:3)
    at runAndTransformResultsToJestFormat (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapterInit.js:122:21)
    at jestAdapter (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapter.js:79:19)
    at runTestInternal (/runners/node_modules/jest-runner/build/runTest.js:367:16)
    at runTest (/runners/node_modules/jest-runner/build/runTest.js:444:34)</failure>
    </testcase>
    <testcase classname=" skipped" name=" skipped" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" to do" name=" to do" time="0">
    </testcase>
    <testcase classname=" expected to fail" name=" expected to fail" time="0.002">
    </testcase>
    <testcase classname=" twice" name=" twice" time="0">
      <skipped/>
    </testcase>
    <testcase classname=" twice" name=" twice" time="0">
    </testcase>
    <testcase classname="cart total of 1" name="cart total of 1" time="0">
    </testcase>
    <testcase classname="cart total of 2" name="cart total of 2" time="0">
    </testcase>
  </testsuite>
  <testsuite name="undefined" errors="0" failures="0" skipped="0" timestamp="2026-12-31T11:23:10" time="0.111" tests="1">
    <testcase classname=" before the hook" name=" before the hook" time="0.001">
    </testcase>
    <testcase classname=" Test execution failure: could be caused by test hooks like &apos;afterAll&apos;." name=" Test execution failure: could be caused by test hooks like &apos;afterAll&apos;." time="0">
      <failure>{&quot;message&quot;:&quot;&quot;,&quot;stack&quot;:&quot;Error: hook\n    at Object.&lt;anonymous&gt; (/checkout/hook.test.js:1:24)\n    at Promise.then.completed (/runners/node_modules/jest-circus/build/utils.js:298:28)\n    at new Promise (&lt;anonymous&gt;)\n    at callAsyncCircusFn (/runners/node_modules/jest-circus/build/utils.js:231:10)\n    at _callCircusHook (/runners/node_modules/jest-circus/build/run.js:281:40)\n    at _runTestsForDescribeBlock (/runners/node_modules/jest-circus/build/run.js:154:7)\n    at run (/runners/node_modules/jest-circus/build/run.js:71:3)\n    at runAndTransformResultsToJestFormat (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapterInit.js:122:21)\n    at jestAdapter (/runners/node_modules/jest-circus/build/legacy-code-todo-rewrite/jestAdapter.js:79:19)\n    at runTestInternal (/runners/node_modules/jest-runner/build/runTest.js:367:16)\n    at runTest (/runners/node_modules/jest-runner/build/runTest.js:444:34)&quot;}</failure>
    </testcase>
  </testsuite>
</testsuites>