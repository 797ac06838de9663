# round TENTHS prints the nearest whole number. Halves go to the even one.
round() {
	echo $((($1 + 4 + $1 / 10 % 2) / 10))
}
