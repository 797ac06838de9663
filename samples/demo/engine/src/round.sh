# round TENTHS prints the nearest whole number.
round() {
	echo $((($1 + 5) / 10))
}
