import gc

from massnb.demo import main

gc.freeze()  # or the compiler's garbage would have every imported object searched, again and again
main()
