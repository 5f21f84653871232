/* Finding our own workers, wherever the build folder or the installed tree has been moved. */
#pragma once

/* The folder that holds them, to be freed; NULL if there is none. $UNWIND_REPLAY_WORKERS wins. */
char *ur_locate_workers(void);
