# flatc gives each table a static method Pack(), which for the table Pack would be a constructor.
file(READ "${HEADER}" text)
string(REGEX REPLACE "(Offset<Pack> |Pack::)Pack\\(" "\\1PackObject(" text "${text}")
file(WRITE "${HEADER}" "${text}")
