#!/usr/bin/env python3
"""Takes each guard out of the engine in turn, and fails unless a test notices. It edits no file."""
import json
import os
import pathlib
import subprocess
import sys
import tempfile

PACKAGE = pathlib.Path(__file__).resolve().parent.parent
# What the guard is for, its file, its text, and what is left without it.
GUARDS = [
    ("a review voids every approval", "state.go", "a.void = a.void || !e.Skips", "_ = a"),
    ("a review sweeps first", "engine.go", "e.sweepAndNote(ctx, pull, false)", "error(nil), error(nil)"),
    ("a failed sweep stops the review", "engine.go", "t.early = new(e.failure(sweepErr))", ""),
    ("the ledger's approvals go before the list", "sweep.go", "first := e.retract(ctx, ref)", "var first error"),
    ("listed approvals are noted", "sweep.go", "\t\treturn found\n", "\t\treturn nil\n"),
    ("a skip sweeps too", "engine.go", "\tsweepErr, err :=", "\tif t.early != nil {\nreturn t, nil\n}\nsweepErr, err :="),
    ("another head voids", "records.go", "v.Head == head && v.Base == base", "v.Base == base"),
    ("another base voids", "records.go", "v.Head == head && v.Base == base", "v.Head == head"),
    ("ours is the exact login", "sweep.go", "strings.EqualFold(who.Login, e.settings.Login)", "strings.HasPrefix(who.Login, e.settings.Login)"),
    ("nobody is ours without a login", "sweep.go", 'e.settings.Login != "" && strings', "strings"),
    ("the head is read before posting", "conclude.go", "r, err := e.confirm(ctx, t); err", "r, err := e.whileRunning(ctx, t, nil); err"),
    ("a changed head stops a write", "conclude.go", "!now.like(e.sight(t.pull))", "false"),
    ("the status is read once more", "conclude.go", "\t}\n\treturn e.whileRunning(ctx, t, nil)", "\t}\n\treturn r, nil"),
    ("the head is read before a comment", "report.go", "err != nil || pull.Head != r.Head || pull.Base != r.Base", 'err != nil || pull.Head == ""'),
    ("an approval is adopted", "sweep.go", "found.Review = last.ID", "_ = last"),
    ("an adopted approval is not stacked", "conclude.go", "r.Approval != 0", "r == nil"),
    ("the marker decides, not the commit id", "sweep.go", "m := markerOf(r.Body)", "m := marker{r.Commit, markerOf(r.Body).base, markerOf(r.Body).mergeBase}"),
    ("the id is saved at once", "conclude.go", "e.save(ctx, t, posted, o); err", "error(nil); err"),
    ("the head is read after posting", "conclude.go", "\t_, err = e.confirm(ctx, t)\n", ""),
    ("a lost answer is looked for", "state.go", "return unanswered || ", "return unanswered && false || "),
    ("a review that ends otherwise voids its approval", "state.go", "a.Review == r.ID && o.Result != Approved", "a == nil"),
    ("a late approval is void", "state.go", "valid := s.running(e.Review) && r.Approval == 0", "valid := true"),
    ("a dead review is closed", "engine.go", "last.Result == Running && !e.journal.held(last.ID)", "false"),
    ("a review that does not approve sweeps again", "conclude.go", "r.Result != Approved && !r.skips", "false"),
    ("a sweep spares the valid approval", "state.go", "if a.void {\n\t\t\tids", "if true {\n\t\t\tids"),
    ("a failed last sweep is owed", "state.go", "!r.skips && !s.sweptAt.After(r.Ended)", "false"),
    ("a failed dismissal stays pending", "sweep.go", ", err))\n\t\t\tcontinue\n", ", err))\n"),
    ("a delivery supersedes", "state.go", "if !e.Pull.Updated.Before(s.seen.Updated) {", "if false {"),
    ("a newer review supersedes", "state.go", 's.finish(s.last(), because(Superseded, "review %s began", e.Review), at)', ""),
    ("a result is final", "state.go", "r == nil || r.Result != Running {\n\t\treturn\n", "r == nil {\n\t\treturn\n"),
    ("an older delivery is dropped", "engine.go", " || event.Pull.Updated.Before(s.lastEvent)", ""),
    ("a delivery of the same second is not", "engine.go", "event.Pull.Updated.Before(s.lastEvent)", "!event.Pull.Updated.After(s.lastEvent)"),
    ("a repeated delivery is dropped", "engine.go", "slices.Contains(s.deliveries, event.Delivery)", 'slices.Contains(s.deliveries, "")'),
    ("Gitea's list is not believed", "sync.go", "e.settings.Kind == forge.Gitea", "false"),
    ("a dismissed approval is never adopted", "state.go", "slices.Contains(s.gone, e.ID)", "false"),
    ("a slow reader records nothing", "engine.go", "s.turn != before.turn;", "false;"),
    ("a rewound base voids", "recheck.go", "return e.void(ctx, pull.Ref, a.ID, rewritten)", "return nil"),
    ("a tightened policy voids", "recheck.go", "case found.rule != nil:", "case false:"),
    ("a sync notices a branch that moved", "sync.go", "branchesErr == nil && s.stale(", "false && s.stale("),
    ("the base is read before posting", "conclude.go", "e.tipsOf(t.pull, all) != o.tips", "e.tipsOf(t.pull, all) != o.tips && false"),
    ("the checks are read before posting", "conclude.go", "rule != nil && !rule.Passed", "false"),
    ("another merge base is not adopted", "sweep.go", "last.Base, last.MergeBase}", "last.Base, m.mergeBase}"),
    ("a shared head needs every pull request", "status.go", "p.want.passes() && !own.passes()", "own.passes()"),
    ("the forge is asked who shares a head", "publish.go", "pull.Head == head {", "false {"),
    ("a head that nobody has loses its success", "status.go", "(c.maySucceed() || inherited)", "inherited"),
    ("a merged head keeps it", "status.go", "&& !merged &&", "&& (merged || true) &&"),
    ("a status that may land late is written again", "status.go", "ContainsFunc(c.unanswered, differs)", "ContainsFunc([]write{}, differs)"),
    ("crossed statuses are written again", "status.go", "c.sure, c.crossed, c.succeeded = false, true,", "c.succeeded ="),
    ("a failed status stays pending", "sync.go", "s.unexplained != 0 || e.owesStatus(ref, s)", "s.unexplained != 0"),
    ("the author cannot endorse", "endorse.go", "delete(last, strings.ToLower(pull.Author.Login))", ""),
    ("a bot cannot endorse", "endorse.go", " && policy.Author(r.Author, e.bots()).Passed", " && policy.Author(r.Author, nil).Name != \"\""),
    ("only a writer can endorse", "endorse.go", "err == nil && !may", "err == nil && !may && false"),
    ("a dismissed endorsement ends", "endorse.go", "!stands && !n.void", "!stands && false"),
    ("an endorsement is about one base", "endorse.go", "void: e.Outdated", "void: false"),
    ("a rewound base ends an endorsement", "recheck.go", "return e.voidWith(ctx, pull.Ref, voided{n.ID, rewritten, found.mergeBase})", "return nil"),
    ("another's fork waits for a person", "intake.go", "inOthersFork(p) && !byPerson", "false"),
    ("a person starts one head", "state.go", "now.Head != s.personsHead", "false"),
    ("an unknown right is no yes", "recheck.go", "if first { //", "if false { //"),
    ("a rewind before the first look", "endorse.go", "n.lastMergeBase = s.compared.mergeBase", ""),
    ("the forge's own dismissal is no person's", "observe.go", "Displaced: stale}", "Displaced: stale && false}"),
    ("a failing judge gets pauses", "state.go", "beyond < 0", "true"),
    ("a sync stops at a rate limit", "sync.go", "return errors.Is(err, forge.ErrRateLimited)", "return false"),
]

missed = 0
for name, file, guard, without in GUARDS:
    if sys.argv[1:] and name not in sys.argv[1:]:
        continue
    source = (PACKAGE / file).read_text()
    if source.count(guard) != 1:
        sys.exit(f"{name}: {file} has its text {source.count(guard)} times; bring this list up to date")
    with tempfile.TemporaryDirectory() as work:
        mutant, overlay = pathlib.Path(work, file), pathlib.Path(work, "overlay.json")
        mutant.write_text(source.replace(guard, without))
        overlay.write_text(json.dumps({"Replace": {str(PACKAGE / file): str(mutant)}}))
        run = subprocess.run(["go", "test", "-vet=off", "-failfast", "-timeout=5m", f"-overlay={overlay}", "."], cwd=PACKAGE, env={**os.environ, "CI": "1"}, capture_output=True, text=True)
    failed = [line.split()[2] for line in run.stdout.splitlines() if line.startswith("--- FAIL")]
    missed += not failed
    print(f"{name}: {failed[0] if failed else 'MISSED ' + run.stderr}", flush=True)
sys.exit(missed > 0)
