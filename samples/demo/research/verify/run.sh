. ../engine/src/round.sh
while IFS=, read -r tenths want; do
	[ "$(round "$tenths")" = "$want" ] || { echo "round $tenths is not $want"; exit 1; }
done < verify/corpus.csv
