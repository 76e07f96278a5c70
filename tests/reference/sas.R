# A SAS file, which no Python library writes.
births <- MASS::birthwt[, c("low", "age", "smoke")]
names(births) <- toupper(names(births))
births$AGE[1] <- haven::tagged_na("A")
attr(births$AGE, "label") <- "Age of mother"
attr(births$SMOKE, "format.sas") <- "YESNO"
plain <- tempfile()
haven::write_sas(births, plain)
packed <- gzfile("tests/reference/sas.sas7bdat.gz", "wb")
writeBin(readBin(plain, "raw", file.size(plain)), packed)
close(packed)
