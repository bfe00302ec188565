include "loops/all.pxi"
