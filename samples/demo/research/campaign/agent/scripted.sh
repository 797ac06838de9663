#!/bin/sh
# A stand-in for a coding agent. It reads its prompt and uses runagent as a real one would.
set -e
prompt=$(cat)
echo "{\"type\":\"session\",\"id\":\"scripted-$RUNAGENT_RUN\"}"

case "$1 $prompt" in
pilot*"Proposed fix-rounding"* | pilot*"Add floor"*)
	runagent contract submit "$(dirname "$0")/add-floor.yaml" > /dev/null
	runagent contract submit "$(dirname "$0")/cover-floor.yaml" > /dev/null
	summary="Proposed add-floor and cover-floor."
	;;
pilot*)
	runagent contract submit "$(dirname "$0")/fix-rounding.yaml"
	summary="Proposed fix-rounding."
	;;
worker*'"id": "add-floor"'*)
	case $prompt in # The first attempt is wrong, and the second is told so.
	*"failed with exit code"*) echo 'floor() { echo $(($1 / 10)); }' > src/floor.sh ;;
	*) echo 'floor() { echo $(($1 % 10)); }' > src/floor.sh ;;
	esac
	summary="Added floor."
	;;
worker*'"id": "cover-floor"'*)
	echo '. ../engine/src/floor.sh; test "$(floor 99)" = 9' > verify/floor.sh
	summary="Covered floor."
	;;
worker*"The corpus is out of date"*)
	cat > src/round.sh <<'END'
# round TENTHS prints the nearest whole number. Halves go to the even one.
round() {
	echo $((($1 + 4 + $1 / 10 % 2) / 10))
}
END
	printf '14,1\n16,2\n25,2\n35,4\n' > ../research/verify/corpus.csv
	summary="Halves round to even, and the corpus agrees."
	;;
worker*)
	runagent surprise raise --summary "The corpus wants 2.5 to give 3, which is not even."
	summary="Stopped at a surprise."
	;;
resolver*)
	runagent surprise resolve "${RUNAGENT_RUN%.*}.s1" --decision "The corpus is out of date: correct that row."
	summary="Decided for the goal."
	;;
reviewer*)
	runagent verify-evidence
	runagent verdict approve --reason "The evidence holds and the goal is met."
	summary="Reviewed."
	;;
esac

runagent checkpoint --summary "$summary" > /dev/null
echo '{"type":"done"}'
